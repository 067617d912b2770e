/** The people at the API. They call a replica of control directly, so that a fault can choose which. */
import { setTimeout } from 'node:timers/promises';
import { apiClient } from '../support/api.js';
import { ADMIN } from '../support/deployment.js';
import { Hung, patiently } from './patience.js';

/** A second person, for the approvals that two race for. */
export const ANN = { email: 'ann@example.com', password: 'a password for a test' };

/** A session ends when the database's clock jumps, an answer can lose a race, and the database can be away. */
const EXPECTED = [401, 409, 503];

export function operatorOf({ rig, journal }) {
  const sessions = new Map();
  let calls = 0;

  async function signIn(url, person) {
    const { headers } = await apiClient(url).call('POST', '/v1/session', person);
    return headers['set-cookie']?.split(';')[0];
  }

  async function callAt(url, workspace, person, request) {
    const signingIn = sessions.get(person) ?? signIn(url, person).catch(() => undefined);
    sessions.set(person, signingIn);
    const headers = { cookie: (await signingIn) ?? '', 'countersign-workspace': workspace };
    const answer = await apiClient(url, headers).call(...request);
    if (answer.status === 401 && sessions.get(person) === signingIn) sessions.delete(person);
    return answer;
  }

  const operator = {
    isStopped: false,

    /** Gives the answer's `status`, and its `json` if it succeeded. After a 503 or no answer, it may have taken effect. */
    async call(workspace, [method, path, body], { at, person = ADMIN } = {}) {
      const up = rig.controls.filter(({ urls }) => urls);
      const url = (at ?? up[calls++ % up.length])?.urls?.control;
      const what = `${method} ${path}`;
      const { status, json, text } = await (
        url
          ? patiently(what, callAt(url, workspace, person, [method, path, body]))
          : Promise.reject(new Error('it is down'))
      ).catch((error) => {
        if (error instanceof Hung) journal.mishaps.push({ kind: 'hung', detail: error.message });
        return {};
      });
      if (status < 300) return { status, json };
      if (status && !EXPECTED.includes(status))
        journal.mishaps.push({ kind: 'error', detail: `${what}: ${status} ${text}` });
      await setTimeout(50);
      return { status };
    },
  };
  return operator;
}
