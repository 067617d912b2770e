import { join } from 'node:path';
import { distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { digestOf } from '../../engine/digest.js';
import { type Operation, operationGate, type Skill } from '../../engine/gate.js';
import { fault, Faults, mapAll } from '../faults.js';
import { hostPattern, name, word } from '../shapes.js';
import { declarationSchema, fieldName, template } from './declaration.js';
import { lineOfStrayGate, readPage } from './frontmatter.js';

const headSchema = z.object({
  name,
  description: z.string().default(''),
  hosts: z.array(hostPattern).min(1, 'must name at least one host'),
  free: z.array(fieldName).default([]),
  allow: z.array(template).default([]),
  refusal: word(['json', 'slack', 'mcp']).default('json'),
  unlisted: word(['allow']).optional(),
});

/** `files` maps each path below the skill's folder to its text. `folder` only places the faults. */
export function parseSkill(folder: string, files: Record<string, string>): Skill {
  const paths = Object.keys(files).toSorted();
  const [headPath, second] = paths.filter((path) => path.toLowerCase() === 'skill.md');
  if (headPath === undefined) throw fault(join(folder, 'SKILL.md'), 1, 'is missing; every skill needs one');
  if (second !== undefined) throw fault(join(folder, second), 1, `stands beside ${headPath}; keep one`);

  const head = readHead(join(folder, headPath), files[headPath] ?? '');
  const seen = new Map<string, string>();
  const operations = mapAll(
    paths.filter((path) => path !== headPath),
    (path): Operation[] => {
      const [file, text] = [join(folder, path), files[path] ?? ''];
      if (!path.toLowerCase().endsWith('.md')) return rejectStrayGate(file, text, 'only a .md file can declare a gate');

      // A copy or a save that failed leaves an empty file, and the gate that it held must not just vanish.
      if (text.trim() === '') throw fault(file, 1, 'is empty; restore it, or remove it');
      const { yaml, keys, prose } = readPage(file, text);
      if (!('approval' in keys)) return [{ file: path, prose, gate: null }];
      if (Object.keys(keys.approval ?? {}).length === 0) {
        throw new Faults([yaml.faultAt(['approval'], 'the approval block is empty')]);
      }
      const { approval } = yaml.parse(z.object({ approval: declarationSchema(head.free) }));
      // Policies and bands name an operation by these two, so they must tell it from its siblings.
      const identity = `${approval.requires} ${approval.matches}`;
      const twin = seen.get(identity);
      if (twin) throw new Faults([yaml.faultAt(['approval'], `${twin} has the same requires and matches`)]);
      seen.set(identity, path);
      return [{ file: path, prose, gate: operationGate(head.name, head.hosts, approval) }];
    },
  ).flat();

  const { description, hosts, allow, prose } = head;
  const content = {
    id: head.name,
    description,
    hosts,
    allow,
    ...(head.refusal !== 'json' && { refusal: head.refusal }),
    prose,
    operations,
  };
  return { ...content, version: digestOf(content).slice(0, 16) };
}

export function rejectStrayGate(file: string, text: string, cause: string): [] {
  const line = lineOfStrayGate(text);
  if (line !== undefined) throw fault(file, line, cause);
  return [];
}

function readHead(file: string, text: string): z.infer<typeof headSchema> & { prose: string } {
  const { yaml, keys, prose } = readPage(file, text);
  const known = Object.keys(headSchema.shape);
  // Other tools keep their own keys in a SKILL.md, so only a near miss is taken for a mistake.
  const faults = Object.keys(keys).flatMap((key) => {
    if (key === 'approval') return yaml.faultAt([key], "a gate belongs in an operation's own file, not in SKILL.md");
    const meant = known.find((each) => distance(key.toLowerCase(), each) <= 1);
    return meant && meant !== key ? yaml.faultAt([key], `"${key}" looks like a misspelling of "${meant}"`) : [];
  });
  if (faults.length > 0) throw new Faults(faults);
  return { ...yaml.parse(headSchema), prose };
}
