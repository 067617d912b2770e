/** Gates and requests for the tests of a busy queue. */
import { CHARGE, GATES, PAY } from './skills.js';

const TRANSFER = {
  requires: 'transfer',
  matches: 'POST /transfers',
  binds: ['dest', 'pence', 'memo', 'request_key'],
  numbers: ['pence'],
  idempotency: 'request_key',
  amount: CHARGE.amount,
  bands: CHARGE.bands,
  payee: ['dest'],
  show: { dest: 'Supplier' },
};

const REPAY = { ...CHARGE, requires: 'repay', matches: 'POST /repayments', binds: ['order', 'pence', 'reason'] };

const EMAIL = { requires: 'email', matches: 'POST /emails', binds: ['to[]', 'cc[]', 'subject'], risk: 'medium' };

/** Options for `countersign.workspace`. */
export const BUSY = {
  skills: { payments: { gates: { ...GATES, pay: PAY, transfer: TRANSFER, repay: REPAY, email: EMAIL } } },
  agents: { support: {} },
};

export const charge = (agent, pence, account = `acct_${pence}`, more = {}) =>
  agent.post('/charges', { account, pence, ...more });

export const transfer = (agent, body, key = 'key-1') => agent.post('/transfers', { ...body, request_key: key });

export const idOf = (refusal) => refusal.approvalIds[0];

/** Makes a request, has it approved, and makes it again. */
export async function sendApproved(workspace, request, answer) {
  await workspace.approve(await request(), answer);
  return request();
}
