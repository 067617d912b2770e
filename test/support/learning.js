import { pathSeen, shapeOf } from '#src/config/learning/seen.js';
import { readCalls } from '#src/engine/calls/call.js';
import { LEARNING_SKILL } from '#src/engine/acts.js';
import { matchGates } from '#src/engine/matching/gates.js';
import { toJsonObject } from '#src/engine/request/fields.js';
import { splitTarget } from '#src/engine/request/head.js';

export const HOST = 'api.example.com';
export const JSON_TYPE = { 'content-type': 'application/json' };
export const FORM_TYPE = { 'content-type': 'application/x-www-form-urlencoded' };

const MANIFEST = {
  hosts: [HOST],
  learning: 'agk_1',
  skills: [{ id: LEARNING_SKILL, hosts: ['*'], allow: [], unlisted: 'ask', gates: [] }],
};

export const reach = (host = HOST, isApproved = true) => ({
  host,
  about: 'host',
  isApproved,
  method: 'GET',
  path: '/',
});

/** A person's yes to a write, from the engine's own reading of it. A body that is no string goes as JSON. */
export function write(line, body = '', headers = JSON_TYPE) {
  const [method, target] = line.split(' ');
  const origin = { scheme: 'https', hostname: HOST, port: 443 };
  const head = { method, origin, ...splitTarget(target), headers: Object.entries(headers) };
  const bytes = Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  const [call] = readCalls(matchGates(MANIFEST, head), head, bytes).calls;
  const shape = shapeOf(toJsonObject(call.undeclared));
  return { host: HOST, about: 'write', isApproved: true, method, ...pathSeen(head.path), shape };
}
