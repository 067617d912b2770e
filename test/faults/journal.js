/** What the agents and the operator did and heard, by this process's clock. */
export function newJournal() {
  return {
    /** Each gated request as it was sent: `{ id, ref, text, proxy, startedAt, era, suspension, reply }`. */
    tries: [],
    /**
     * Each change that control confirmed: `{ at, subject }`. The subject is the id of a turn, a key or a grant, a
     * policy's id with `belowVersion`, or a declined call with the `era` of the decline.
     */
    withdrawals: [],
    /** Each answer that a person gave: `{ approvalId, person, decision, saw, needed, status, left }`. */
    answers: [],
    /** By agent, the suspension that control has confirmed and nobody has yet asked it to lift: `{ liftedAt }`. */
    suspensions: new Map(),
    /** How many jumps the database's clock has certainly made so far. */
    era: 0,
    /** Each jump: `{ shift, afterSeq }`, in hours from the true time. The records up to `afterSeq` came before it. */
    jumps: [],
    /** The files of the checkpoints that the operator has kept. */
    checkpoints: [],
    /** Violations that were plain as they happened: `{ kind, detail }`. */
    mishaps: [],
  };
}
