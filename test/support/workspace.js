import { agentClient } from './agent.js';
import { signIn } from './api.js';

let people = 0;

/** What tests do in a workspace, through the API and the proxy. Its agent is named `billing`. */
export function workspaceActions({ name, admin, control, proxy, ca, upstream, addPerson }) {
  addPerson ??= (person) => admin.post('/v1/people', person);
  const client = (credential) => agentClient({ proxy, ca, credential, url: upstream.url });
  const workspace = {
    name,
    admin,
    upstream,
    client,

    /** An agent with a new key. */
    async withKey(agentId = 'billing') {
      const { id, key } = await admin.post(`/v1/agents/${agentId}/keys`);
      return Object.assign(client(key), { keyId: id });
    },

    /** An agent in a new turn. */
    async inTurn(options = {}) {
      const { id, token } = await admin.post('/v1/turns', { agent_id: 'billing', ...options });
      return Object.assign(client(token), { turnId: id });
    },

    /** A new person, signed in. */
    async person(...roleIds) {
      const account = { email: `person${++people}@example.com`, password: 'a password for a test' };
      const { id } = await addPerson({ ...account, name: `Person ${people}`, role_ids: roleIds });
      return Object.assign(await signIn(control, account), { id, ...account });
    },

    /** Answers every approval that a refusal raised. */
    async answer(refusal, decision, more = {}) {
      if (!refusal.approvalIds) throw new Error(`no approval was raised: ${refusal.status} ${refusal.text}`);
      return Promise.all(
        refusal.approvalIds.map((id) => admin.post(`/v1/approvals/${id}/answer`, { decision, ...more })),
      );
    },
    approve: (refusal, more) => workspace.answer(refusal, 'approve', more),
    decline: (refusal, more) => workspace.answer(refusal, 'decline', more),
    approvalOf: (refusal) => admin.get(`/v1/approvals/${refusal.approvalIds[0]}`),

    /** A policy that is on, for charges, with roomy caps, unless `terms` say otherwise. */
    policy(terms = {}, author = admin) {
      const selector = terms.selector === 'risk' ? {} : { selector: 'act', requires: 'charge' };
      const rest = terms.effect === 'exclude' ? {} : { per_turn: 1000, per_day: 1000, mode: 'on' };
      return author.post('/v1/approval-policies', { ...selector, ...rest, ...terms });
    },
    edit: async ({ id }, terms) => {
      const path = `/v1/approval-policies/${id}`;
      return admin.put(path, { ...(await admin.get(path)), ...terms });
    },
    revoke: ({ id }) => admin.post(`/v1/approval-policies/${id}/revoke`),

    records: () => admin.list('/v1/records'),
    /** The bodies that reached upstream, in order. */
    sent: () => upstream.received.map(({ body }) => body),
  };
  return workspace;
}
