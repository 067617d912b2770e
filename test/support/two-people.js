/** A workspace with several people, for tests of routes that need more than one of them. */
import { withKey } from './api.js';
import { outcomeOf } from './outcomes.js';

/** `ann` and `bob` are approvers, and `second` is another admin. `routes` gives each risk's route. */
export async function withTeam(t, countersign, routes = { high: { approvers: 2 } }, options = {}) {
  const w = await countersign.workspace(t, options);
  const [ann, bob, second] = [await w.person('approver'), await w.person('approver'), await w.person('admin')];
  const setRoute = (risk, route, person = w.admin) =>
    person.call('PUT', `/v1/approval-routes/${risk}`, { role_ids: [], ...route });
  for (const [risk, route] of Object.entries(routes)) {
    const { status, text } = await setRoute(risk, route);
    if (status !== 200) throw new Error(text);
  }
  const { key } = await w.admin.post('/v1/keys', { name: 'orchestrator', authorities: ['turns:open'] });

  /** An agent in a turn that an orchestrator opened for someone. `charge` gives the response, and `tryCharge` its outcome. */
  async function actingFor(requested_by) {
    const { token } = await withKey(countersign.control, key).post('/v1/turns', { agent_id: 'billing', requested_by });
    const agent = w.client(token);
    const charge = (pence) => agent.post('/charges', { account: 'a', pence });
    return Object.assign(agent, { charge, tryCharge: async (pence) => outcomeOf(await charge(pence)) });
  }
  return { w, ann, bob, second, setRoute, actingFor, agent: await actingFor('customer@example.org') };
}

const answerWith =
  (decision) =>
  (person, { approvalIds: [id] }, more) =>
    person.call('POST', `/v1/approvals/${id}/answer`, { decision, ...more });
export const yes = answerWith('approve');
export const no = answerWith('decline');
