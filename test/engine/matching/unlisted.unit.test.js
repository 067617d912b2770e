import t from 'tap';
import { isAutomatable } from '#src/engine/policies/policy.js';
import { readerOf, readerOfGate } from '../../support/reading.js';

const gates = { charge: { requires: 'charge', matches: 'POST /charges', binds: ['pence'] } };
const FORM = { 'Content-Type': 'application/x-www-form-urlencoded' };

await t.test('a closed skill stops every write that it neither gates nor allows', async (t) => {
  const lines = [
    'POST /charges',
    'GET /other',
    'POST /search',
    'POST /other',
    'PUT /charges',
    'PURGE /x',
    'POST /Search',
  ];
  for (const [unlisted, other] of Object.entries({
    allow: 'ungated',
    ask: 'unlisted',
    refuse: 'operation_not_allowed',
  })) {
    const r = readerOf({ gates, unlisted, allow: ['POST /search'] });
    t.strictSame(
      lines.map((line) => r.outcome(line)),
      ['charge', 'ungated', 'ungated', other, other, other, other],
    );
  }
});

await t.test('where an API writes by GET, only its safe methods and its allowed paths are reads', async (t) => {
  const r = readerOf({ gates, unlisted: 'ask', safe_methods: ['OPTIONS'], allow: ['ANY /list'] });
  const lines = [
    'GET /wipe?all=1',
    'HEAD /wipe',
    'GET /charges',
    'GET /list/../wipe',
    'OPTIONS /wipe',
    'GET /list?n=1',
  ];
  t.strictSame(
    lines.map((line) => r.outcome(line)),
    [...Array(4).fill('unlisted'), 'ungated', 'ungated'],
  );
  t.equal(readerOf({ gates, unlisted: 'refuse', safe_methods: [] }).outcome('GET /wipe'), 'operation_not_allowed');
});

await t.test('neither a read nor an allowed write can be turned into another write', async (t) => {
  const r = readerOf({ gates: {}, unlisted: 'ask', allow: ['POST /items/*'] });
  t.equal(r.outcome('GET /x', '', { 'X-HTTP-Method-Override': 'DELETE' }), 'method_override');
  t.equal(r.outcome('POST /items/1', '_method=DELETE', FORM), 'method_override');
  t.equal(r.outcome('POST /items/../admin'), 'unlisted');
});

await t.test("the strictest skill wins, and another skill's gate or allow lists nothing", async (t) => {
  const open = { gates, allow: ['POST /other'] };
  const asks = readerOf(open, { gates: {}, unlisted: 'ask' });
  t.strictSame(
    [asks.outcome('POST /charges', { pence: 1 }), asks.outcome('POST /other')],
    ['charge+unlisted', 'unlisted'],
  );
  const refuses = readerOf({ gates: {}, unlisted: 'ask' }, open, { gates: {}, unlisted: 'refuse' });
  t.equal(refuses.outcome('POST /charges', { pence: 1 }), 'operation_not_allowed');
});

await t.test('a yes to an unlisted write is for its very query, label and bytes', async (t) => {
  const r = readerOf({ gates, unlisted: 'ask' });
  const long = 'x'.repeat(5000);
  const requests = [
    ['POST /a', `${long}1`],
    ['POST /a', `${long}2`],
    ['POST /a', `${long}1`, FORM],
    ['POST /a?q', `${long}1`],
    ['PUT /a', `${long}1`],
    ['POST /b', `${long}1`],
    ['POST /a', 'token=1'],
    ['POST /a', 'token=2'],
  ];
  t.equal(new Set([...requests, ...requests].map((request) => r.key(...request))).size, requests.length);
});

await t.test('an opaque body may hold any bytes, goes as it came, and always takes a person', async (t) => {
  const r = readerOfGate({ matches: 'PUT /files/{name}', binds: ['name'], body: 'opaque' });
  const { calls, body } = r.read('PUT /files/a', Buffer.from([0xff, 0, 1]));
  t.strictSame([body, isAutomatable(calls[0].gate), calls[0].bound.get('name')], [undefined, false, '"a"']);
  t.equal(r.outcome('PUT /files/a?x=1', 'a'), 'query_string');
});
