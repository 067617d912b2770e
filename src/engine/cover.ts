import { hostGate } from './gate.js';
import { allows, guards, type HostPattern, hostOf, isWebPort, type Origin, splitPattern } from './hosts.js';
import type { CommittedGate, Manifest } from './manifest.js';
import { readingsOf } from './paths/readings.js';
import { buildRoutes, findRoutes, type Routes } from './paths/routes.js';
import { type ExactPath, matchExactly, parseTemplate, type Template } from './paths/template.js';
import { ambiguous, Refusal } from './refusal.js';
import type { RequestHead } from './request/head.js';
import { rejectOverridesInHead } from './request/overrides.js';

/** The gates that cover one request. */
export interface Cover {
  host: CommittedGate | undefined;
  operations: (CommittedGate & { path: ExactPath })[];
  /** A POST to a path that is gated for another method: `_method` in its body could make it that one. */
  overridable: boolean;
}

type Route = CommittedGate & { template: Template };

interface Index {
  allowed: HostPattern[];
  named: HostPattern[];
  gatedSkills: { hosts: HostPattern[]; allow: Template[]; routes: Routes<Route> }[];
}

const indexes = new WeakMap<Manifest, Index>();

function indexOf(manifest: Manifest): Index {
  const index = indexes.get(manifest) ?? {
    allowed: manifest.hosts.map(splitPattern),
    named: manifest.skills.flatMap(({ hosts }) => hosts.filter((host) => !host.startsWith('*')).map(splitPattern)),
    gatedSkills: manifest.skills
      .filter(({ gates }) => gates.length > 0)
      .map(({ hosts, allow, gates }) => ({
        hosts: hosts.map(splitPattern),
        allow: allow.map(parseTemplate),
        routes: buildRoutes(gates.map((each) => ({ ...each, template: parseTemplate(each.gate.matches) }))),
      })),
  };
  indexes.set(manifest, index);
  return index;
}

export function allowsHost(manifest: Manifest, origin: Origin): boolean {
  return indexOf(manifest).allowed.some((pattern) => allows(pattern, origin));
}

export function requireAllowedHost(manifest: Manifest, origin: Origin): void {
  if (allowsHost(manifest, origin)) return;
  const what = `the agent "${manifest.agent_id}" may not reach ${hostOf(origin)}`;
  throw new Refusal('host_not_allowed', `Not sent: ${what}. An operator can add it to the agent's hosts.`);
}

/** Finds every gate that covers a request, and rejects the request unless it has the exact form of each. */
export function findCover(manifest: Manifest, head: RequestHead): Cover {
  const index = indexOf(manifest);
  const isNew = manifest.approve_new_hosts && !index.named.some((pattern) => allows(pattern, head.origin));
  const host = isNew ? committedHostGate(head.origin) : undefined;

  const skills = index.gatedSkills.filter(({ hosts }) => hosts.some((pattern) => guards(pattern, head.origin)));
  if (skills.length === 0) return { host, operations: [], overridable: false };

  rejectOverridesInHead(head);
  const lists = (template: Template): boolean => takes(template, 'GET') && !!matchExactly(template, head.path);
  if (head.websocket && !skills.every(({ allow }) => allow.some(lists))) {
    const what = `a WebSocket could go round the gates of ${hostOf(head.origin)}`;
    throw new Refusal('operation_not_allowed', `Not sent: ${what}, and its skill does not list this one in allow.`);
  }

  const readings = readingsOf(head.path);
  const onPath = skills.flatMap(({ routes }) => findRoutes(routes, readings));
  // Servers answer HEAD by running the GET handler, effects and all.
  const routed = (template: Template): boolean =>
    takes(template, head.method) || (head.method === 'HEAD' && template.method === 'GET');
  const covering = onPath.filter(({ template }) => routed(template));
  return {
    host,
    operations: covering.map((route) => ({ ...route, path: exactPath(route, head) })),
    overridable: head.method === 'POST' && covering.length < onPath.length,
  };
}

/** Whether the body must be held and read before anything can be decided. */
export function needsBody({ operations, overridable }: Cover): boolean {
  return operations.length > 0 || overridable;
}

function takes(template: Template, method: string): boolean {
  return template.method === 'ANY' || template.method === method;
}

function exactPath({ gate, template }: Route, head: RequestHead): ExactPath {
  const near = `a server could take this for the gated operation ${gate.matches}`;
  if (!takes(template, head.method)) throw ambiguous('method_override', `${near}. Use that method.`);
  const path = matchExactly(template, head.path);
  if (!path) throw ambiguous('path_form', `${near}. Write the path exactly in that form.`);
  if (head.query !== '') throw ambiguous('query_string', `${gate.matches} is gated and takes no query. Leave it out.`);
  return path;
}

function committedHostGate({ hostname, port }: Origin): CommittedGate {
  const gate = hostGate(isWebPort(port) ? hostname : `${hostname}:${port}`);
  return { gate, bands: {}, coverage: { live: [], trial: [], gap: 'never_automatic' } };
}
