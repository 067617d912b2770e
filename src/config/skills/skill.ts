/** Parses the files of one skill into a `Skill` with its gates. */
import { join } from 'node:path';
import { z } from 'zod';
import { digestOf } from '../../engine/digest.js';
import {
  type Allowed,
  ALLOWED_BODIES,
  type Declaration,
  type HostGroups,
  type Operation,
  operationGate,
  SAFE_METHODS,
  type Skill,
  unlistedOf,
} from '../../engine/gate.js';
import { formatsOf } from '../../engine/matching/endpoints.js';
import { withFallbacksKeyed } from '../../engine/matching/neighbours.js';
import { QUERY_FIELD } from '../../engine/request/fields.js';
import { fault, Faults, mapAll } from '../errors.js';
import { name, plainErrors, strict, word } from '../value-schemas.js';
import type { YamlFile } from '../yaml.js';
import { template } from './approval-block.js';
import { asWritten, declarationSchema } from './declaration.js';
import { fieldName, only, when } from './field-names.js';
import { lineOfStrayGate, type Page, readPage } from './frontmatter.js';
import { graphqlNames } from './graphql-names.js';
import { hostGroup, hostsSchema, hostVariables, whyNotGroups } from './host-groups.js';
import { rejectIgnoredSkillSettings, rejectIgnoredOperationSettings } from './ignored-settings.js';
import { schemaFinder } from './proto/gate.js';

const EARLIER_METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'] as const;

const allowedOperation = strict({
  matches: template,
  when: when.optional(),
  host_group: hostGroup.optional(),
  only: only.optional(),
  after: strict({
    requires: name,
    method: z.enum(EARLIER_METHODS, `must be one of ${EARLIER_METHODS.join(', ')}`),
  }).optional(),
  body: word(ALLOWED_BODIES).optional(),
}).refine((entry) => Object.keys(entry).length > 1, {
  path: ['when'],
  message: 'is required, unless the entry has host_group, only, after or body',
});

/** A union schema would only say that neither form matches. This reports what is wrong with the form that was used. */
const allowed = z.unknown().transform((written, context): Allowed => {
  const { data, error } = (typeof written === 'string' ? template : allowedOperation).safeParse(written, {
    error: plainErrors,
  });
  for (const { path, message } of error?.issues ?? []) context.addIssue({ code: 'custom', path, message });
  return data ?? z.NEVER;
});

const tokenPath = z.string().refine((path) => template.safeParse(`ANY ${path}`).success, {
  error: 'must be a path with no method, such as /oauth/token',
});

const headerName = z.string().regex(/^[\w-]+$/, "must be a header's name");

const headSchema = z.object({
  name,
  description: z.string().default(''),
  hosts: hostsSchema({}),
  host_variables: hostVariables,
  free: z.array(fieldName).default([]),
  allow: z.array(allowed).default([]),
  refusal: word(['json', 'aws', 'graphql', 'kubernetes', 'slack', 'mcp']).default('json'),
  unlisted: word(['allow', 'ask', 'refuse']).optional(),
  safe_methods: z.array(z.enum(SAFE_METHODS, `must be one of ${SAFE_METHODS.join(', ')}`)).optional(),
  unlisted_headers: z.array(headerName).default([]),
  graphql_names: graphqlNames.optional(),
  token_paths: z.array(tokenPath).optional(),
});

/** `files` maps each path inside the skill's folder to its text. `folder` is used only in error messages. */
export function parseSkill(folder: string, files: Record<string, string>): Skill {
  const paths = Object.keys(files).toSorted();
  const [headPath, second] = paths.filter((path) => path.toLowerCase() === 'skill.md');
  if (headPath === undefined) throw fault(join(folder, 'SKILL.md'), 1, 'is missing; every skill needs one');
  if (second !== undefined) throw fault(join(folder, second), 1, `stands beside ${headPath}; keep one`);

  const head = readHead(join(folder, headPath), files[headPath] ?? '');
  const { all: hosts, groups = {} } = head.hosts;
  const seen = new Map<string, string>();
  const findSchema = schemaFinder(folder, files);
  const operations = mapAll(
    paths.filter((path) => path !== headPath),
    (path): Operation[] => {
      const [file, text] = [join(folder, path), files[path] ?? ''];
      if (!path.toLowerCase().endsWith('.md')) return rejectStrayGate(file, text, 'only a .md file can declare a gate');

      // A failed copy or save leaves an empty file, and the gate that it held must not silently disappear.
      if (text.trim() === '') throw fault(file, 1, 'is empty; restore it, or remove it');
      const page = readPage(file, text);
      rejectIgnoredOperationSettings(page);
      const { yaml, keys, prose } = page;
      if (!('approval' in keys)) return [{ file: path, prose, gate: null }];
      if (Object.keys(keys.approval ?? {}).length === 0) {
        throw new Faults([yaml.faultAt(['approval'], 'the approval block is empty')]);
      }
      const { approval } = yaml.parse(z.object({ approval: declarationSchema(head.free, groups, findSchema) }));
      rejectUnmatchable(approval, hosts, yaml);
      if (approval.only) rejectOpenEnd(approval, head, yaml);
      const identity = digestOf([
        approval.requires,
        approval.matches,
        approval.when,
        approval.host_group,
        approval.only,
      ]);
      const twin = seen.get(identity);
      if (twin) throw new Faults([yaml.faultAt(['approval'], `${twin} has the same requires and matches`)]);
      seen.set(identity, path);
      const own = approval.host_group?.flatMap((group) => groups[group]!) ?? hosts;
      return [{ file: path, prose, gate: operationGate(head.name, own, approval) }];
    },
  ).flat();

  const { description, free, unlisted, safe_methods, unlisted_headers, graphql_names, token_paths, prose } = head;
  if (safe_methods && unlistedOf({ unlisted, operations }) === 'allow') {
    throw new Faults([head.yaml.faultAt(['safe_methods'], 'safe_methods needs unlisted: ask or refuse beside it')]);
  }
  if (unlisted_headers.length > 0 && unlistedOf({ unlisted, operations }) === 'allow') {
    const cause = 'unlisted_headers needs unlisted: ask or refuse beside it';
    throw new Faults([head.yaml.faultAt(['unlisted_headers'], cause)]);
  }
  if (graphql_names && !operations.some(({ gate }) => gate?.body?.includes('graphql'))) {
    throw new Faults([head.yaml.faultAt(['graphql_names'], 'graphql_names needs a gate that has body: graphql')]);
  }
  const allow = head.allow.map((each, index) => {
    const fail = (cause: string): Faults => new Faults([head.yaml.faultAt(['allow', index], cause)]);
    if (typeof each !== 'string' && each.after && unlisted === 'allow') throw fail('after needs a closed skill');
    return typeof each === 'string' ? each : checkedEntry(each, operations, groups, fail);
  });
  const content = {
    id: head.name,
    description,
    hosts,
    ...(head.hosts.groups && { host_groups: groups }),
    allow,
    ...(head.refusal !== 'json' && { refusal: head.refusal }),
    ...(unlisted && { unlisted }),
    ...(safe_methods && { safe_methods }),
    ...(unlisted_headers.length > 0 && { unlisted_headers }),
    ...(free.length > 0 && { free }),
    ...(graphql_names && { graphql_names }),
    ...(token_paths && { token_paths }),
    prose,
    operations: withFallbacksKeyed({ operations, allow, host_groups: groups, free, unlisted_headers }),
  };
  return { ...content, version: digestOf(content).slice(0, 16) };
}

function checkedEntry(
  entry: Exclude<Allowed, string>,
  operations: Operation[],
  groups: HostGroups,
  fail: (cause: string) => Faults,
): Allowed {
  const unknown = whyNotGroups(entry.host_group, groups);
  if (unknown) throw fail(unknown);
  if (entry.after && (entry.when || !operations.some(({ gate }) => gate?.requires === entry.after?.requires))) {
    throw fail('after must name what a gate of this skill requires, and cannot stand beside when');
  }
  if (!entry.when) return entry;
  const isBeside = ({ when: selects, matches, host_group }: Declaration): boolean =>
    !!selects &&
    matches === entry.matches &&
    (host_group?.some((each) => entry.host_group?.includes(each) ?? true) ?? true);
  // Outside the query, `when` needs a gate on the same path, because only a gate says how to parse the body.
  const beside = operations.find(({ gate }) => gate && isBeside(gate))?.gate;
  if (!beside && !Object.keys(entry.when).every((field) => field.startsWith(QUERY_FIELD))) {
    throw fail(`when needs a gate on ${entry.matches} that has when too`);
  }
  return { ...entry, when: asWritten(entry.when, formatsOf(beside ?? {})) };
}

/** A gate with `only` leaves the requests that resemble its own to the skill, which must not let them pass. */
function rejectOpenEnd({ matches }: Declaration, head: z.infer<typeof headSchema>, yaml: YamlFile): void {
  const { unlisted, safe_methods = SAFE_METHODS } = head;
  const method = matches.split(' ', 1)[0];
  // Servers answer HEAD with the GET handler.
  const isRead = safe_methods.some(
    (safe) => method === safe || method === 'ANY' || (method === 'GET' && safe === 'HEAD'),
  );
  if (unlisted !== 'allow' && !isRead) return;
  const needed = isRead ? 'safe_methods that leave out its method' : 'unlisted: ask or refuse';
  const cause = `approval.only: needs ${needed} in SKILL.md, or a slightly different request would pass`;
  throw new Faults([yaml.faultAt(['approval', 'only'], cause)]);
}

export function rejectStrayGate(file: string, text: string, cause: string): [] {
  const line = lineOfStrayGate(text);
  if (line !== undefined) throw fault(file, line, cause);
  return [];
}

/** Rejects a gate that is valid, but would not match the requests that its author meant it to. */
function rejectUnmatchable({ matches, when: picks = {} }: Declaration, hosts: string[], yaml: YamlFile): void {
  const values = Object.entries(picks).flatMap(([field, value]) =>
    Array.isArray(value) ? value.map((each, index) => ({ at: [field, index], value: each })) : { at: [field], value },
  );
  const faults = values.flatMap(({ at, value }) => {
    const path = ['approval', 'when', ...at];
    const typed = yaml.sourceAt(path) ?? String(value);
    if (typed.toLowerCase() === String(value).toLowerCase()) return [];
    return yaml.faultAt(path, `${path.join('.')}: YAML reads ${typed} as ${value}; put it in quotes`);
  });
  const first = matches.split('/')[1]?.toLowerCase() ?? '';
  if (first.includes('.') && hosts.includes(first)) {
    faults.push(yaml.faultAt(['approval', 'matches'], 'approval.matches: leave the host out of the path'));
  }
  if (faults.length > 0) throw new Faults(faults);
}

function readHead(file: string, text: string): z.infer<typeof headSchema> & Pick<Page, 'prose' | 'yaml'> {
  const page = readPage(file, text);
  rejectIgnoredSkillSettings(page, Object.keys(headSchema.shape));
  const { yaml, prose } = page;
  const { host_variables } = yaml.parse(headSchema.pick({ host_variables: true }));
  return { ...yaml.parse(headSchema.extend({ hosts: hostsSchema(host_variables) })), prose, yaml };
}
