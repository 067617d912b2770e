import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { plain, readerOf, readerOfGate } from '../../support/reading.js';
import { holdsForAll } from '../../support/seeded.js';

const MCP = 'POST /mcp';
const toolGate = (name) => ({
  requires: name,
  matches: MCP,
  when: { method: 'tools/call', 'params.name': name },
  binds: ['params.arguments.amount'],
});
const skill = {
  free: ['id', 'jsonrpc', 'params._meta', 'query:session'],
  gates: { refund: toolGate('refund'), pay: toolGate('pay') },
};
const r = readerOf(skill);
const tool = (name, amount = 5, id = 1) => ({
  jsonrpc: '2.0',
  id,
  method: 'tools/call',
  params: { name, arguments: { amount }, _meta: { progressToken: id } },
});

await t.test('one tool is gated while its neighbours are not', async (t) => {
  r.each(t, 'refund', MCP, [tool('refund'), [tool('search'), tool('refund')]]);
  const others = [{ method: 'tools/list' }, { method: 'sum', params: [1, 2] }, { id: 1, result: {} }, '', []];
  r.each(t, 'ungated', MCP, [tool('search'), tool('search', { a: 1, A: 2 }), ...others]);
  t.strictSame([r.bound(MCP, tool('pay')), r.undeclared(MCP, tool('pay'))], [{ 'params.arguments.amount': 5 }, {}]);
  t.equal(
    r.key(MCP, tool('pay', 5, 1)),
    r.key('POST /mcp?session=s', tool('pay', 5, 2)),
    'another try is the same call',
  );
  t.equal(
    r.read(MCP, ' {"method":"a&b=c"}').body.contentType,
    'application/json',
    'a neighbour too goes as it was read',
  );
});

await t.test('no spelling of the discriminator hides a gated call', async (t) => {
  const names = ['Refund', ' refund', 'refund\0x', 'ｒefund', 're\u200bfund', ['refund'], { $ne: null }];
  r.each(t, 'malformed_body', MCP, [
    ...names.map((name) => tool(name)),
    { ...tool('refund'), method: 'TOOLS/CALL' },
    { ...tool('refund'), method: ['tools/call'] },
    { method: 'tools/call', params: ['refund', { amount: 5 }] },
    { method: 'tools/call', params: '{"name":"refund"}' },
    { ...tool('search'), 'params.name': 'refund' },
    [[tool('refund')]],
    'method=tools/call&params[name]=refund',
    `${JSON.stringify(tool('search'))}\n${JSON.stringify(tool('refund'))}`,
  ]);
  r.each(t, 'duplicate_key', MCP, ['{"method":"tools/call","params":{"name":"search","name":"refund"}}']);
  r.each(t, 'case_duplicate_key', MCP, [
    { method: 'ping', Method: 'tools/call' },
    { ...tool('search'), paramſ: { name: 'refund' } },
    { method: 'tools/call', params: { Name: 'refund' } },
  ]);
  t.equal(r.outcome('POST /mcp?method=tools/call', { params: { name: 'refund' } }), 'query_string');
  t.equal(r.outcome('POST /MCP', tool('search')), 'path_form');
});

await t.test('a number or a truth value in another type is rejected', async (t) => {
  const typed = readerOfGate({ when: { op: 5, force: true } });
  typed.each(t, 'act', 'POST /x', [{ op: 5, force: true }]);
  typed.each(t, 'malformed_body', 'POST /x', [
    { op: '5', force: true },
    '{"op":5.0,"force":true}',
    { op: 5, force: 1 },
  ]);
  typed.each(t, 'ungated', 'POST /x', [
    { op: 6, force: true },
    { op: 5, force: false },
  ]);
});

await t.test('a form, a query or a header can pick the operation', async (t) => {
  const form = readerOfGate({ body: 'form', when: { Action: 'Delete' } });
  const bodies = ['Action=Delete', 'Action=List', 'Action=List&Action=Delete', 'Action[]=Delete', 'action=Delete'];
  t.strictSame(
    bodies.map((body) => form.outcome('POST /x', body)),
    ['act', 'ungated', 'duplicate_key', 'duplicate_key', 'case_duplicate_key'],
  );
  const query = readerOfGate({ when: { 'query:force': true } });
  t.strictSame(
    [query.outcome('POST /x?force=true'), query.outcome('POST /x'), query.outcome('POST /x', { force: true })],
    ['act', 'ungated', 'malformed_body'],
  );
  const header = readerOfGate({ when: { 'header:X-Target': 'Delete' } });
  const sent = [
    { 'x-target': 'Delete' },
    { 'X-Target': 'List' },
    { X_Target: 'Delete' },
    { 'X-Target': 'List, Delete' },
  ];
  t.strictSame(
    sent.map((headers) => header.outcome('POST /x', '', headers)),
    ['act', 'ungated', 'malformed_body', 'malformed_body'],
  );
});

await t.test('each operation of a batch is a call, and a repeat says which it is', async (t) => {
  const { calls } = r.read(MCP, [tool('pay', 5, 1), tool('refund'), tool('pay', 5, 2)]);
  t.equal(new Set(calls.map(({ key }) => key)).size, 3);
  t.strictSame(
    calls.map(({ bound }) => plain(bound)['batch:copy']),
    [undefined, undefined, 2],
  );
  t.equal(calls[0].key, r.key(MCP, tool('pay')), 'so a decline cannot be escaped by batching');
  r.each(t, 'body_too_large', MCP, [Array(101).fill(tool('pay')), Array(1001).fill({ method: 'ping' })]);
});

await t.test('a closed skill asks about each operation that it neither gates nor allows', async (t) => {
  const allow = [{ matches: MCP, when: { method: 'tools/list' } }];
  const closed = readerOf({ ...skill, unlisted: 'ask', allow });
  t.equal(closed.outcome(MCP, [{ method: 'tools/list' }, tool('pay'), tool('wipe')]), 'pay+unlisted');
  t.equal(closed.outcome(MCP, { method: 'Tools/List' }), 'unlisted');
  t.match(closed.undeclared(MCP, tool('wipe')), { method: 'tools/call' });
  t.equal(closed.key(MCP, tool('wipe', 5, 1)), closed.key(MCP, tool('wipe', 5, 2)), 'and a yes fits the next try');
  t.not(closed.key(MCP, tool('wipe', 5)), closed.key(MCP, tool('wipe', 6)));
  t.equal(
    readerOf({ ...skill, unlisted: 'refuse', allow }).outcome(MCP, [tool('pay'), tool('wipe')]),
    'operation_not_allowed',
  );
  t.equal(readerOf({ ...skill, unlisted: 'refuse', allow: [MCP] }).outcome(MCP, [tool('pay'), tool('wipe')]), 'pay');
});

await t.test('a closed skill lets a client answer its server, and lets nothing pass as such an answer', async (t) => {
  const allow = [{ matches: MCP, when: { method: 'ping' } }];
  const closed = readerOf({ ...skill, unlisted: 'ask', allow });
  const reply = { jsonrpc: '2.0', id: 1, result: {} };
  closed.each(t, 'ungated', MCP, [reply, [reply, reply], { jsonrpc: '2.0', id: 1, error: { code: -32_601 } }]);
  closed.each(t, 'unlisted', MCP, [{ ...reply, method: 'wipe' }, { ...reply, params: {} }, [reply, tool('wipe')]]);
  closed.each(t, 'pay', MCP, [{ ...reply, ...tool('pay') }]);
  t.equal(readerOf({ ...skill, unlisted: 'ask' }).outcome(MCP, reply), 'unlisted', 'where no method is allowed');
});

await t.test('a lax server runs no gated tool that was not a call', async (t) => {
  const spelt = (word) =>
    fc.oneof({ weight: 12, arbitrary: fc.constant(word) }, fc.constantFrom(word.toUpperCase(), `${word} `));
  const wrapped = (value) =>
    fc.oneof(
      { weight: 12, arbitrary: value },
      value.map((each) => [each]),
    );
  const object = (...members) => fc.tuple(...members.map((member) => fc.tuple(...member))).map(Object.fromEntries);
  const name = wrapped(fc.oneof(spelt('pay'), spelt('refund'), spelt('search')));
  const params = object([spelt('name'), name], [spelt('arguments'), object([spelt('amount'), fc.nat(9)])]);
  const message = object([spelt('method'), wrapped(spelt('tools/call'))], [spelt('params'), params]);
  const get = (from, key) => Object.entries(from ?? {}).findLast(([each]) => each.toLowerCase() === key)?.[1];
  const word = (value) => String(value).trim().toLowerCase();
  let read = 0;
  const property = fc.property(fc.oneof(message, fc.array(message, { maxLength: 3 })), (body) => {
    if (/_/.test(r.outcome(MCP, body))) return;
    const { calls, body: sent } = r.read(MCP, body);
    read += calls.length;
    const ran = [JSON.parse(sent.serialised.toString())]
      .flat()
      .filter((each) => word(get(each, 'method')) === 'tools/call')
      .map((each) => get(each, 'params'))
      .map((each) => [word(get(each, 'name')), get(get(each, 'arguments'), 'amount')])
      .filter(([each]) => ['pay', 'refund'].includes(each));
    assert.deepEqual(
      ran,
      calls.map(({ gate, bound }) => [gate.requires, plain(bound)['params.arguments.amount']]),
    );
  });
  await holdsForAll(t, property, 1500);
  t.ok(read > 300, 'and many were read, not rejected');
});
