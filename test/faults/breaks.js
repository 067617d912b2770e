/**
 * Bugs to plant, which show that the check can fail. Each names the kind of violation that it `shows`, and the fault `by`
 * which it is brought out. A patch is a file, text that the file has once, and what replaces it, where `$&` is that text.
 */
const sql = (name) => `src/ledger/sql/${name}.sql`;

const NO_ANSWER_LOCK = [
  ['src/control/approvals/answer.ts', `status = 'open' order by id for no key update`, `status = 'open'`],
];

/** These show under the everyday traffic. */
const PLAIN = {
  'skip-record': {
    shows: 'unrecorded',
    by: 'stall a spend before COMMIT',
    // A retry goes out on its first try's record.
    patches: [
      [
        sql('spend_call'),
        `  elsif answer.status = 'approved' then`,
        `    return jsonb_build_object('kind', case when answer.id is null then 'policy' else 'person' end,
           'approval_id', answer.id, 'policy_id', commitment.policy_id, 'is_retry', true);
         $&`,
      ],
    ],
  },
  'no-lock': {
    shows: 'over_cap',
    by: 'stall a spend before COMMIT',
    patches: [[sql('ledger_spend'), 'order by p.id for no key update;', 'order by p.id;']],
  },
  'keep-grant': {
    shows: 'twice',
    by: 'stall a spend before COMMIT',
    patches: [[sql('use_grant'), 'set spent_by = request_id', 'set spent_by = null']],
  },
  'first-key-wins': {
    shows: 'untested',
    by: 'stall a spend before COMMIT',
    patches: [['src/engine/request/json-text.ts', 'throw givenTwice(key);', 'return;']],
  },
  'unsealed-outcomes': {
    shows: 'verify',
    by: 'stall a spend before COMMIT',
    patches: [
      [
        'src/db/migrations/032.do.seals.sql',
        'create trigger queue_for_seal after insert on outcomes for each row execute function queue_for_seal();',
        '',
      ],
    ],
  },
};

/** These do no harm until their fault strikes. */
const HIDDEN = {
  'early-send': {
    shows: 'unrecorded',
    by: 'kill control in a spend, before COMMIT',
    // Control answers a spend before it commits.
    patches: [
      [
        'src/db/postgres.ts',
        '...sqlOver(pool),',
        `$& query(...question) {
          if (!question[0].includes('ledger_spend')) return sqlOver(pool).query(...question);
          return new Promise((answer, fail) => this.transaction((sql) => sql.query(...question).then(answer)).catch(fail));
        },`,
      ],
    ],
  },
  'both-yeses-count': { shows: 'miscounted', by: 'a yes races a yes', patches: NO_ANSWER_LOCK },
  'yes-overwrites-no': { shows: 'unapproved', by: 'a yes races a no', patches: NO_ANSWER_LOCK },
  'one-person-twice': {
    shows: 'unapproved',
    by: "one person's two yeses race, where two people are needed",
    patches: [
      ['src/control/approvals/quorum.ts', 'counted.length < needed && counted.some', 'false && counted.some'],
      ['src/control/approvals/quorum.ts', 'and y.seq = (select max(seq)', 'and y.seq <= (select max(seq)'],
    ],
  },
  'ignore-suspension': {
    shows: 'while_suspended',
    by: 'suspend an agent, and resume it',
    patches: [[sql('ledger_spend'), 'when is_suspended(', 'when false and is_suspended(']],
  },
  'grant-outlives-suspension': {
    shows: 'after_withdrawal',
    by: 'suspend a workspace, and resume it',
    patches: [['src/control/suspensions/store.ts', ' or isfinite(stands_until)', '']],
  },
  'grant-outlives-clock': {
    shows: 'after_withdrawal',
    by: "suspend an agent while the database's clock is ahead",
    // A grant that seems to have run out is not ended.
    patches: [['src/control/storage/approval-expiry.ts', `held_until) > 'epoch'`, 'held_until) > clock()']],
  },
  'seal-drops-row': {
    shows: 'verify',
    by: 'cut a seal before COMMIT',
    // When a seal fails, the sealer blames the first row, and takes it off the queue.
    patches: [
      [
        'src/control/seals/sealer.ts',
        'sealBlock(sql, workspace, key), FROZEN_MS)',
        `$&.catch(async (error) => {
          const first = 'select min(seq) from unsealed where workspace = $1';
          await this.database.query('delete from unsealed where seq = (' + first + ')', [workspace]);
          throw error;
        })`,
      ],
    ],
  },
  'early-checkpoint': {
    shows: 'verify',
    by: 'kill control in a seal, before COMMIT',
    // Control hands out a seal before it commits.
    patches: [
      [
        'src/control/seals/sealer.ts',
        'const sealed = await this.database.transaction((sql) => sealBlock(sql, workspace, key), FROZEN_MS);',
        `const sealed = await new Promise((answer, fail) => this.database.transaction(async (sql) => {
          const claims = await sealBlock(sql, workspace, key);
          this.newest = await latestSeal(sql, workspace);
          setTimeout(answer, 20, claims);
        }, FROZEN_MS).catch(fail));`,
      ],
      ['src/control/seals/routes.ts', 'await latestSeal(database, workspace)', 'sealer.newest'],
    ],
  },
  'refresh-revives-turn': {
    shows: 'after_withdrawal',
    by: "lose the answer to a turn token's refresh",
    // A refresh writes the turn back as it read it.
    patches: [
      [
        'src/control/turns/turns.ts',
        'const root = await context.manifests.narrowed(',
        `await context.database.query('update turns set ended_at = $2 where id = $1', [turn.id, turn.ended_at]); $&`,
      ],
    ],
  },
  'no-lease': {
    shows: 'token_reused',
    by: 'kill a proxy in an OAuth refresh',
    patches: [['src/control/proxies/refresh-token-routes.ts', 'where kept.leased_until is null', 'where true']],
  },
  'resend-when-refused': {
    shows: 'twice',
    by: 'upstream sends REFUSED_STREAM',
    patches: [['src/proxy/upstream/http.ts', '|| isRepeatable) && !isGated', '|| isRepeatable)']],
  },
  'reset-means-unsent': {
    shows: 'unrecorded',
    by: 'the agent sends RST_STREAM',
    // A request whose client has left is settled as `not_sent`, which gives its grant back.
    patches: [['src/proxy/upstream/send-result.ts', 'cause instanceof NeverArrived', 'cause instanceof Refusal']],
  },
  'full-disk-succeeds': {
    shows: 'unrecorded',
    by: "PostgreSQL's disk is full as a table grows",
    patches: [
      [
        'src/db/postgres.ts',
        '...sqlOver(pool),',
        `$& query: (...question) => sqlOver(pool).query(...question).catch((error) => {
          if (error.code !== '53100' || !question[0].includes('ledger_spend')) throw error;
          const finding = ({ policy_id = null }) => ({ kind: 'policy', approval_id: null, policy_id, is_retry: false });
          return [{ results: JSON.parse(question[1][1]).map(({ calls }) => calls.map(finding)) }];
        }),`,
      ],
    ],
  },
  'cap-follows-clock': {
    shows: 'over_cap',
    by: "the database's clock jumps back",
    // Records that are dated in the future no longer count.
    patches: [[sql('totals_before_day'), 'if step.is_past or', 'if true or']],
  },
  'cap-by-calendar': {
    shows: 'over_cap',
    by: "the database's clock jumps forward",
    // The day begins at midnight, and not 24 hours ago.
    patches: [[sql('totals_before_day'), `moment - interval '24 hours'`, `date_trunc('day', moment)`]],
  },
};

export const BREAKS = { ...PLAIN, ...HIDDEN };
