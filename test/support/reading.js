import { parseSkill } from '#src/config/skills/skill.js';
import { readCalls } from '#src/engine/calls/call.js';
import { resolveManifest } from '#src/engine/manifest/resolve.js';
import { matchGates } from '#src/engine/matching/gates.js';
import { Refusal } from '#src/engine/refusal.js';
import { toJsonObject } from '#src/engine/request/fields.js';
import { splitTarget } from '#src/engine/request/head.js';
import { skillFiles } from './skills.js';

const HOST = 'api.example.com';

/** The engine's reading of requests under some skills, each as `skillFiles` takes it or as `{ files }`. Nothing is sent. */
export function readerOf(...written) {
  const skills = written.map((skill, index) =>
    parseSkill('skill', skill.files ?? skillFiles({ name: `skill${index}`, hosts: [HOST], ...skill })),
  );
  const manifest = resolveManifest(
    { id: 'agent', skills, hosts: [], approve_new_hosts: false, credentials: [] },
    { workspace: 'main', ceiling: 'high', bands: [], policies: [] },
  );

  /** `line` is a method and a target. The target may start with a host, as in `//a.test/x`. A body that is no string or Buffer goes as JSON. */
  function read(line, body = '', headers = {}) {
    const [method, written] = line.split(' ');
    const [, hostname = HOST, target] = /^(?:\/\/([\w.-]+\.test))?(.*)$/s.exec(written);
    const head = {
      method,
      origin: { scheme: 'https', hostname, port: 443 },
      ...splitTarget(target),
      headers: Array.isArray(headers) ? headers : Object.entries(headers),
    };
    const bytes = Buffer.isBuffer(body) ? body : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
    return readCalls(matchGates(manifest, head), head, bytes);
  }

  /** The gates that it meets, as `charge+refund`; or `ungated`; or why it is refused. */
  function outcome(...request) {
    try {
      const acts = read(...request).calls.map(({ gate }) => gate.requires);
      return acts.join('+') || 'ungated';
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return error.details.reason ?? error.code;
    }
  }

  const call = (...request) => read(...request).calls[0];
  return {
    read,
    outcome,
    call,
    key: (...request) => call(...request).key,
    bound: (...request) => plain(call(...request).bound),
    undeclared: (...request) => plain(call(...request).undeclared),
    /** Asserts that each body has this outcome, and shows those that do not. */
    each(t, expected, line, bodies, headers) {
      const all = bodies.map((body) => ({ body, outcome: outcome(line, body, headers) }));
      const others = all.filter((each) => each.outcome !== expected);
      t.strictSame(others, [], expected);
    },
  };
}

export const plain = (fields) => JSON.parse(toJsonObject(fields));

/** A reader for one gate on `POST /x`, unless it says otherwise. */
export const readerOfGate = (gate, skill = {}) =>
  readerOf({ gates: { gate: { requires: 'act', matches: 'POST /x', binds: [], ...gate } }, ...skill });
