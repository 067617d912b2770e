/** What became of a request: `sent`, or why not. */
export const outcomeOf = ({ status, reason, code }) => (status === 200 ? 'sent' : (reason ?? code));

/** Posts each body in turn, and gives what became of it. */
export async function outcomes(agent, bodies, path = '/charges') {
  const results = [];
  for (const body of bodies) results.push(outcomeOf(await agent.post(path, body)));
  return results;
}

/** Bodies for the CHARGE gate, one for each amount. */
export const charges = (...amounts) => amounts.map((pence) => ({ account: 'a', pence }));

/** The amounts of the charges that reached a workspace's upstream. */
export const penceSent = (workspace) => workspace.sent().map((body) => JSON.parse(body).pence);

/** Has a person approve or decline each body, which is never sent again. Gives the approvals. */
export async function answered(workspace, decision, bodies, { path = '/charges', agentId, note } = {}) {
  const agent = await workspace.withKey(agentId);
  const approvals = [];
  for (const body of bodies)
    approvals.push(...(await workspace.answer(await agent.post(path, body), decision, { note })));
  return approvals;
}
