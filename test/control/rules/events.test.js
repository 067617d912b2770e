import t from 'tap';
import { withKey } from '../../support/api.js';
import { onEachStore } from '../../support/countersign.js';
import { cardEvent, firedIn, SAMPLE } from '../../support/rules.js';
import { PAY } from '../../support/skills.js';

const FLIGHT = { vendor: 'Singapore Airlines', amount: 402_950, currency: 'SGD', mcc: 4511, country: 'SG' };
const SPLIT = SAMPLE.rules.find(({ kind }) => kind === 'structuring');

const receipt = ({ id }, ocr_confidence) => ({
  id: `${id}-receipt-${ocr_confidence}`,
  kind: 'receipt',
  event_id: id,
  ocr_confidence,
  at: '2026-05-01T00:00:00Z',
});
const day = (days, ms = 0) => new Date(Date.UTC(2026, 4, 10 + days) + ms).toISOString();
const bill = (at, more) => cardEvent({ kind: 'bill', vendor: 'Acme Ltd', amount: 200_000, at, ...more });
const verdictsOf = (decisions) => decisions.map(({ verdict }) => verdict);
const counted = ({ context }) => context.windows[SPLIT.id];

await onEachStore(t, async (t, countersign) => {
  async function setUp(t) {
    const w = await countersign.workspace(t, { skills: { payments: { gates: { pay: PAY } } } });
    const { admin } = w;
    await admin.post('/v1/rule-bundles', SAMPLE);
    return {
      w,
      admin,
      post: (body) => admin.post('/v1/events', body),
      attempt: (body) => admin.call('POST', '/v1/events', body),
      queue: async () => (await admin.list('/v1/queue')).map(({ id }) => id),
      review: ({ id }, mark, by = admin) => by.call('POST', `/v1/decisions/${id}/review`, { mark, note: 'Seen.' }),
      replay: ({ id }, rules_version) => admin.post(`/v1/decisions/${id}/replay`, { rules_version }),
    };
  }

  await t.test('SGD 4,029.50 at an airline is flagged twice, and in Iran it is denied', async (t) => {
    const { admin, post } = await setUp(t);
    const flagged = await post(cardEvent(FLIGHT));
    t.has(flagged, { verdict: 'flag', outcome: 'suggest', confidence: 0.7, rules_version: '2026.05', waiting: true });
    t.strictSame(firedIn(flagged), ['cap-travel', 'receipt-200']);
    t.match(flagged.findings, [
      { severity: 'flag', message: 'about $3,028.17' },
      { severity: 'require_receipt', message: 'about $3,028.17' },
    ]);
    t.has(flagged.evidence[0], { rule: { amount: 200_000 }, usd_per_unit: '0.7515' });
    t.strictSame({ ...(await admin.get(`/v1/decisions/${flagged.id}`)), repeated: false }, flagged);

    const denied = await post(cardEvent({ ...FLIGHT, currency: 'sgd', country: 'ir' }));
    t.has(denied, { verdict: 'deny', outcome: 'refuse', confidence: 0.99, reason: 'policy_conflict' });
    t.strictSame(firedIn(denied), ['cap-travel', 'geo-sanctions', 'receipt-200']);
    t.has(await post(cardEvent()), { verdict: 'allow', outcome: 'auto_apply', confidence: 0.99, waiting: false });
    t.match(await admin.list('/v1/decisions?verdict=deny'), { length: 1, 0: { id: denied.id } });
  });

  await t.test('a fact that is absent spares a rule, and one that is unreadable fires it', async (t) => {
    const { post } = await setUp(t);
    const fired = async (more) => firedIn(await post(cardEvent(more)));
    t.strictSame(await fired({ mcc: null, country: undefined }), []);
    for (const country of ['Iran', '']) t.strictSame(await fired({ country }), ['geo-sanctions']);
    t.strictSame(await fired({ mcc: 'betting' }), [
      'cap-entertainment',
      'cap-travel',
      'block-cash',
      'block-gambling',
      'after-hours-meals',
    ]);
    t.strictSame(await fired({ currency: 'THB' }), ['receipt-200', 'structuring-7d']);
  });

  await t.test("a vendor's name is kept as it came, whatever it holds", async (t) => {
    const { admin, post } = await setUp(t);
    const vendor = "Nul\u0000 half\ud800 '); allow this <b>";
    t.equal((await post(cardEvent({ ...FLIGHT, vendor }))).event.vendor, vendor);
    t.match(await admin.list('/v1/queue'), [{ title: vendor }]);
  });

  await t.test('a batch is taken whole or not at all', async (t) => {
    const { admin, post, attempt, queue } = await setUp(t);
    const good = [bill(day(0)), bill(day(1)), cardEvent(FLIGHT)];
    for (const [bad, status, message] of [
      [cardEvent({ amount: 10.5 }), 400, /\[3\]\.amount: must be a whole number/],
      [cardEvent({ at: '2026-05-12T04:00:00' }), 400, /\[3\]\.at: must be a time with its zone/],
      [cardEvent({ contry: 'IR' }), 400, /contry/],
      [cardEvent({ record_id: 'rec_none', at: day(9) }), 400, /record_id/],
      [receipt({ id: 'unknown' }, 1), 404, /Post that event first/],
    ]) {
      t.match(await attempt([...good, bad]), { status, json: { message } });
    }
    t.strictSame([await admin.list('/v1/decisions'), await queue()], [[], []]);
    t.has(await post(bill(day(2))), { verdict: 'allow' }, 'and nothing of it was counted');
  });

  await t.test('a batch may come in any order, and is answered in that order, as things stand after it', async (t) => {
    const { post, queue } = await setUp(t);
    const lunch = cardEvent({ amount: 20_000 });
    const { items } = await post({ events: [receipt(lunch, 0.9), bill(day(2)), lunch, bill(day(0)), bill(day(1))] });
    t.strictSame(verdictsOf(items), ['allow', 'flag', 'flag', 'allow', 'allow']);
    t.has(items[2], { waiting: false, superseded_by: items[0].id });
    t.strictSame(await queue(), [items[1].id]);
  });

  await t.test('a batch has at most 500 events', async (t) => {
    const { post, attempt } = await setUp(t);
    const events = Array(501).fill(cardEvent());
    t.match(await attempt(events), { status: 400, json: { message: /at most 500/ } });
    t.equal((await post(events.slice(1))).items.length, 500);
  });

  await t.test('the same id again changes nothing, and says so', async (t) => {
    const { admin, post } = await setUp(t);
    const event = bill(day(0));
    const answers = await Promise.all([post(event), post(event), post(event)]);
    t.equal(answers.filter(({ repeated }) => !repeated).length, 1);
    t.has(await post({ ...event, country: 'IR' }), { id: answers[0].id, repeated: true, event: { country: 'US' } });
    t.equal((await admin.list('/v1/decisions')).length, 1);
    t.match(counted(await post(bill(day(1)))), [{ count: 2 }]);
  });

  await t.test('a legible receipt clears its own finding with a new decision, under the same bundle', async (t) => {
    const { admin, post, queue } = await setUp(t);
    const [lunch, flight] = [cardEvent({ amount: 20_000 }), cardEvent(FLIGHT)];
    const { items: first } = await post([lunch, flight]);
    await admin.post('/v1/rule-bundles', { version: 'empty', rules: [] });

    t.strictSame(firedIn(await post(receipt(lunch, 0.69))), ['receipt-200']);
    const cleared = await post(receipt(lunch, 0.7));
    t.has(cleared, { event_id: lunch.id, verdict: 'allow', rules_version: '2026.05', waiting: false });
    t.has(await post(receipt(lunch, 0.7)), { id: cleared.id, repeated: true });
    t.has(await admin.get(`/v1/decisions/${first[0].id}`), { verdict: 'flag', superseded_by: cleared.id });
    t.has(await post(receipt(lunch, 0.1)), { verdict: 'allow' }, 'a worse scan takes nothing back');

    const stillOver = await post(receipt(flight, 1));
    t.strictSame([firedIn(stillOver), await queue()], [['cap-travel'], [stillOver.id]]);
  });

  await t.test('flags and denials wait beside approvals until a person marks them, once', async (t) => {
    const { w, admin, post, queue, review } = await setUp(t);
    const flight = cardEvent(FLIGHT);
    const { items } = await post([flight, cardEvent({ country: 'KP', vendor: 'Far' }), cardEvent()]);
    const [flagged, denied, allowed] = items;
    const held = await (await w.withKey()).post('/payments', { payee: 'A', country: 'GB', invoice: 'i', cents: 1 });
    t.match(await admin.list('/v1/queue'), [
      { kind: 'approval' },
      { kind: 'event', verdict: 'deny', title: 'Denied: $10.00 to Far', href: `/v1/decisions/${denied.id}` },
      { kind: 'event', id: flagged.id },
    ]);

    t.match(await admin.list('/v1/decisions?review=waiting'), { length: 2, 0: { id: denied.id } });

    const { key } = await admin.post('/v1/keys', { name: 'feed', authorities: ['events:write', 'read'] });
    for (const by of [withKey(countersign.control, key), await w.person('operator')])
      t.equal((await review(denied, 'fine', by)).status, 403);
    t.match(await review(allowed, 'fine'), { status: 409, text: /no rule fired/ });
    const both = await Promise.all([review(denied, 'fine'), review(denied, 'violation')]);
    t.strictSame(
      both.map(({ status }) => status).toSorted((a, b) => a - b),
      [200, 409],
    );

    const newer = await post(receipt(flight, 0.5));
    t.match(await review(flagged, 'fine'), { status: 409, text: newer.id });
    const approver = await w.person('approver');
    const marked = { waiting: false, review: { mark: 'violation', note: 'Seen.', by: { id: approver.id } } };
    t.has((await review(newer, 'violation', approver)).json, marked);
    t.has(await post(receipt(flight, 1)), marked, 'a later receipt neither undoes the mark nor asks again');
    t.strictSame(await queue(), held.approvalIds);
    t.match(await admin.list(`/v1/decisions?review=violation&event_id=${flight.id}`), {
      length: 1,
      0: { superseded_by: null },
    });
    t.strictSame(await admin.list(`/v1/decisions?review=fine&event_id=${flight.id}`), []);
    t.equal((await admin.list('/v1/audit-log?action=event.reviewed')).length, 2);
  });

  await t.test('paging the queue loses no event, although they came at one instant', async (t) => {
    const { admin, post } = await setUp(t);
    await countersign.stopClock(t, Date.now());
    const { items } = await post(Array.from({ length: 5 }, () => cardEvent(FLIGHT)));
    const seen = [];
    for (let query = ''; query !== null;) {
      const page = await admin.get(`/v1/queue?limit=2${query}`);
      seen.push(...page.items.map(({ id }) => id));
      query = page.next && `&cursor=${page.next}`;
    }
    t.strictSame(seen, items.map(({ id }) => id).toReversed());
  });

  await t.test('structuring goes by when payments were made, in whatever order they come', async (t) => {
    const { post } = await setUp(t);
    for (const order of ['012', '021', '102', '120', '201', '210']) {
      for (const [lateMs, last] of [
        [0, 'flag'],
        [1, 'allow'],
      ]) {
        const times = [day(0), day(3), day(7, lateMs)];
        const decisions = [];
        for (const place of order) decisions.push(await post(bill(times[place], { vendor: `${order} ${last}` })));
        t.strictSame(verdictsOf(decisions), ['allow', 'allow', last], `${order}, seven days and ${lateMs} ms`);
      }
    }
  });

  await t.test('payments that are posted in parallel each count those before them', async (t) => {
    const { post } = await setUp(t);
    const names = ['Acme Ltd', ' ACME  LTD', 'acmeltd'];
    const decisions = await Promise.all(
      Array.from({ length: 18 }, (_, n) => post(bill(day(n % 7), { vendor: names[n % 3] }))),
    );
    t.equal(decisions.filter(({ verdict }) => verdict === 'allow').length, 2);
    t.equal(new Set(decisions.map((decision) => counted(decision)[0].count)).size, 18);
  });

  await t.test('naming a record hides no payment from structuring', async (t) => {
    const { w, post } = await setUp(t);
    await w.policy({ requires: 'pay' });
    await (await w.withKey()).post('/payments', { payee: 'Acme Ltd', country: 'GB', invoice: 'i', cents: 100 });
    const [{ id: record_id }] = await w.records();
    const window = async (more) => counted(await post(bill(new Date().toISOString(), more)));

    await window({ record_id, vendor: 'Other' });
    t.has(await window({ vendor: 'Other' }), [{ count: 2 }], 'another vendor counts it too');
    t.has(await window({ record_id }), [{ count: 1, amount: '200000' }]);
    t.has(await window({ record_id }), [{ count: 2, amount: '400000' }], 'a record stands for one event');
    t.has(await window(), [{ count: 3, amount: '600000' }], 'at the greater of their amounts');
  });

  await t.test('a replay gives the same verdict, or under another version shows what would change', async (t) => {
    const { admin, post, replay } = await setUp(t);
    const { items } = await post([bill(day(0)), bill(day(1)), bill(day(2)), cardEvent(FLIGHT)]);
    const [, second, third, flight] = items;
    const rules = [{ ...SPLIT, id: 'pairs', count: 2, amount: 400_000, window_days: 1, severity: 'deny' }];
    await admin.post('/v1/rule-bundles', { version: 'next', usd_per_unit: { SGD: '0.1' }, rules });
    await post([bill(day(0, 1)), receipt(flight.event, 1)]);
    await countersign.shiftClock(t, '200 days');
    const stored = await admin.list('/v1/decisions');

    for (const { id, verdict, findings, rationale, context } of items)
      t.has(await replay({ id }), { verdict, findings, rationale, context, rules_version: '2026.05', changed: false });
    t.has(await replay(third, 'next'), {
      verdict: 'deny',
      rules_version: 'next',
      changed: true,
      original: { verdict: 'flag', rules_version: '2026.05' },
      added: ['pairs'],
      cleared: ['structuring-7d'],
    });
    t.has((await replay(second, 'next')).context.windows.pairs, [{ count: 2 }], 'among the payments known then');
    await t.rejects(replay(second, 'none'), /404.*no such rule bundle/);
    t.strictSame(await admin.list('/v1/decisions'), stored);
  });

  await t.test("a workspace sees, counts and clears none of another's", async (t) => {
    const [ours, { admin: theirs }] = [await setUp(t), await countersign.workspace(t)];
    const flight = cardEvent(FLIGHT);
    const { items } = await ours.post([flight, bill(day(0)), bill(day(1))]);
    const path = `/v1/decisions/${items[0].id}`;
    for (const list of ['decisions', 'queue', 'rule-bundles']) t.strictSame(await theirs.list(`/v1/${list}`), []);
    t.has(await theirs.post('/v1/rule-bundles/preview', SAMPLE), { events: 0 });
    for (const request of [
      ['GET', path],
      ['POST', `${path}/replay`, {}],
      ['POST', `${path}/review`, { mark: 'fine' }],
      ['POST', '/v1/events', receipt(flight, 1)],
      ['GET', '/v1/rule-bundles/2026.05'],
    ]) {
      t.equal((await theirs.call(...request)).status, 404, request[1]);
    }

    const own = await theirs.post('/v1/events', flight);
    t.has(own, {
      repeated: false,
      verdict: 'allow',
      rules_version: null,
      rationale: 'Allowed: this workspace has published no rules.',
    });
    await t.rejects(theirs.post(`/v1/decisions/${own.id}/replay`, { rules_version: '2026.05' }), /404/);
    await theirs.post('/v1/rule-bundles', SAMPLE);
    t.has(counted(await theirs.post('/v1/events', bill(day(2)))), [{ count: 1 }]);
    t.strictSame(await ours.queue(), [items[0].id]);
  });

  if (!countersign.postgres) return;

  await t.test('structuring and a page of the queue read a few rows, however long the history', async (t) => {
    const { w, admin, post } = await setUp(t);
    const { sql } = countersign;
    await post(bill(day(0)));
    await sql.script(`
      insert into payments (workspace, vendor, at, amount, currency, minor_units)
      select workspace, vendor, at - n * interval '1 day', 1, 'USD', 2
      from payments, generate_series(1, 20000) n where workspace = '${w.name}';
      insert into events (workspace, id, body, decision_id, waiting_since)
      select workspace, 'old-' || n, body, decision_id, case when n % 2000 = 0 then now() - n * interval '1 hour' end
      from events, generate_series(1, 20000) n where workspace = '${w.name}';
      analyze`);

    const asked = t.capture(sql, 'query', sql.query);
    await admin.post('/v1/rule-bundles/preview?limit=1', SAMPLE);
    await admin.get('/v1/queue?limit=10');
    const statements = asked.args();
    const nodesOf = (plan) => [plan, ...(plan.Plans ?? []).flatMap(nodesOf)];
    for (const [table, pattern] of [
      ['payments', /from payments/],
      ['events', /decision_id, waiting_since/],
    ]) {
      const [text, values] = statements.find(([each]) => pattern.test(each));
      const [{ 'QUERY PLAN': plans }] = await sql.query(`explain (analyze, format json) ${text}`, values);
      const [scan] = nodesOf(plans[0].Plan).filter((node) => node['Relation Name'] === table);
      t.match(scan['Node Type'], /Index|Bitmap/, table);
      t.ok(scan['Actual Rows'] + (scan['Rows Removed by Filter'] ?? 0) < 20, `${table}: few rows`, { scan });
    }

    // EXPLAIN does not look inside the ledger's function, so the server's own counters are read round it.
    await sql.transaction(async (inside) => {
      const [{ vendor }] = await inside.query('select vendor from payments order by seq desc limit 1');
      const read = async () => {
        const counters = 'select (seq_tup_read + idx_tup_fetch)::int as rows from pg_stat_xact_user_tables';
        return (await inside.query(`${counters} where relname = 'payments'`))[0].rows;
      };
      const before = await read();
      const [{ sums }] = await inside.query('select vendor_window($1, $2, $3, 7) as sums', [w.name, vendor, day(0)]);
      t.has(sums, [{ count: 8 }]);
      t.ok((await read()) - before < 20);
    });
  });
});
