import { join } from 'node:path';
import { distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { digestOf } from '../../engine/digest.js';
import { formatsOf } from '../../engine/endpoints.js';
import {
  type Allowed,
  type Operation,
  operationGate,
  SAFE_METHODS,
  type Skill,
  unlistedOf,
} from '../../engine/gate.js';
import { fault, Faults, mapAll } from '../faults.js';
import { hostPattern, name, plainErrors, strict, word } from '../shapes.js';
import { asWritten, declarationSchema, template } from './declaration.js';
import { fieldName, when } from './field-names.js';
import { lineOfStrayGate, type Page, readPage } from './frontmatter.js';

const allowedOperation = strict({ matches: template, when });

/** A union would say only that neither form fits. This says what is wrong with the one that was meant. */
const allowed = z.unknown().transform((written, context): Allowed => {
  const { data, error } = (typeof written === 'string' ? template : allowedOperation).safeParse(written, {
    error: plainErrors,
  });
  for (const { path, message } of error?.issues ?? []) context.addIssue({ code: 'custom', path, message });
  return data ?? z.NEVER;
});

const headSchema = z.object({
  name,
  description: z.string().default(''),
  hosts: z.array(hostPattern).min(1, 'must name at least one host'),
  free: z.array(fieldName).default([]),
  allow: z.array(allowed).default([]),
  refusal: word(['json', 'slack', 'mcp']).default('json'),
  unlisted: word(['allow', 'ask', 'refuse']).optional(),
  safe_methods: z.array(z.enum(SAFE_METHODS, `must be one of ${SAFE_METHODS.join(', ')}`)).optional(),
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
      const identity = digestOf([approval.requires, approval.matches, approval.when]);
      const twin = seen.get(identity);
      if (twin) throw new Faults([yaml.faultAt(['approval'], `${twin} has the same requires and matches`)]);
      seen.set(identity, path);
      return [{ file: path, prose, gate: operationGate(head.name, head.hosts, approval) }];
    },
  ).flat();

  const { description, hosts, free, unlisted, safe_methods, prose } = head;
  if (safe_methods && unlistedOf({ unlisted, operations }) === 'allow') {
    throw new Faults([head.yaml.faultAt(['safe_methods'], 'safe_methods needs unlisted: ask or refuse beside it')]);
  }
  const allow = head.allow.map((each, index) => {
    if (typeof each === 'string') return each;
    // Only a gate says how the body on a path is read.
    const beside = operations.find(({ gate }) => gate?.when && gate.matches === each.matches)?.gate;
    if (beside) return { ...each, when: asWritten(each.when, formatsOf(beside)) };
    throw new Faults([head.yaml.faultAt(['allow', index], `when needs a gate on ${each.matches} that has when too`)]);
  });
  const content = {
    id: head.name,
    description,
    hosts,
    allow,
    ...(head.refusal !== 'json' && { refusal: head.refusal }),
    ...(unlisted && { unlisted }),
    ...(safe_methods && { safe_methods }),
    ...(free.length > 0 && { free }),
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

function readHead(file: string, text: string): z.infer<typeof headSchema> & Pick<Page, 'prose' | 'yaml'> {
  const { yaml, keys, prose } = readPage(file, text);
  const known = Object.keys(headSchema.shape);
  // Other tools keep their own keys in a SKILL.md, so only a near miss is taken for a mistake.
  const faults = Object.keys(keys).flatMap((key) => {
    if (key === 'approval') return yaml.faultAt([key], "a gate belongs in an operation's own file, not in SKILL.md");
    const meant = known.find((each) => distance(key.toLowerCase(), each) <= 1);
    return meant && meant !== key ? yaml.faultAt([key], `"${key}" looks like a misspelling of "${meant}"`) : [];
  });
  if (faults.length > 0) throw new Faults(faults);
  return { ...yaml.parse(headSchema), prose, yaml };
}
