/** What the agents and the operator did and heard, by this process's clock. */
export function newJournal() {
  return {
    /** Each gated request as it was sent: `{ id, ref, proxy, turnId, startedAt, reply }`. */
    tries: [],
    /** Each change that control confirmed: `{ at, turnId }`, or `{ at, policyId, belowVersion }`. */
    withdrawals: [],
    /** The approvals that the operator said yes to, whether or not an answer came back. */
    approvedIds: new Set(),
    /** Violations that were plain as they happened: `{ kind, detail }`. */
    mishaps: [],
  };
}
