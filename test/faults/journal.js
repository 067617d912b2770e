/** What the agents and the operator did and heard, by this process's clock. */
export function newJournal() {
  return {
    /** Each gated request as it was sent: `{ id, ref, text, proxy, startedAt, hour, suspension, reply }`. */
    tries: [],
    /**
     * Each change that control confirmed: `{ at, subject }`. The subject is the id of a turn, a key or a grant, a
     * policy's id with `belowVersion`, or a declined call with the `hour` of the decline.
     */
    withdrawals: [],
    /** Each answer that a person gave: `{ approvalId, person, decision, saw, needed, status, left }`. */
    answers: [],
    /** By agent, the suspension that control has confirmed and nobody has yet asked it to lift: `{ liftedAt }`. */
    suspensions: new Map(),
    /** By how many hours the database's clock has certainly jumped forward so far. Steps back do not lower it. */
    hour: 0,
    /** Each such jump: `{ hours, afterSeq }`. The records up to `afterSeq` were certainly written before it. */
    jumps: [],
    /** The files of the checkpoints that the operator has kept. */
    checkpoints: [],
    /** Violations that were plain as they happened: `{ kind, detail }`. */
    mishaps: [],
  };
}
