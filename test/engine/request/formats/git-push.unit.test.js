import t from 'tap';
import { bytesBeforePack, commandLinesOf } from '#src/engine/request/formats/git-push.js';
import { readerOfGate } from '../../../support/reading.js';

const X = 'POST /x';
const [NONE, A, B] = ['0', 'a', 'b'].map((digit) => digit.repeat(40));
const packet = (text) => (text.length + 4).toString(16).padStart(4, '0') + text;
const push = (...lines) => `${lines.map(packet).join('')}0000`;
const update = (ref) => `${A} ${B} ${ref}`;
const MAIN = update('refs/heads/main');
const r = readerOfGate({ body: 'git-push', free: ['old'] });

await t.test('each ref of a push is an operation, and the pack is no part of its key', async (t) => {
  t.strictSame(r.bound(X, `${push(`${MAIN}\0report-status`)}PACK`), {
    ref: 'refs/heads/main',
    change: 'update',
    new: B,
  });
  t.equal(r.bound(X, push(`${A} ${NONE} refs/tags/v1\n`)).change, 'delete');
  t.equal(r.key(X, `${push(MAIN)}PACK1`), r.key(X, `${push(MAIN)}PACK2`));
  t.strictSame([r.outcome(X, push(MAIN, update('refs/heads/b'))), r.outcome(X, '0000')], ['act+act', 'ungated']);
});

await t.test('when can gate one ref alone', async (t) => {
  const main = readerOfGate({ body: 'git-push', when: { ref: 'refs/heads/main' } });
  const refs = ['main', 'other', 'Main'].map((name) => main.outcome(X, push(update(`refs/heads/${name}`))));
  t.strictSame(refs, ['act', 'ungated', 'malformed_body']);
});

await t.test('a push that two servers could read differently is rejected', async (t) => {
  const refs = [
    'refs/heads/agent/../main',
    'refs/heads//main',
    'main',
    'refs/heads/a b',
    'refs/heads/a\nb',
    'refs/heads/a/',
  ];
  r.each(t, 'malformed_body', X, [
    ...refs.map((ref) => push(update(ref))),
    push(MAIN, `${update('refs/heads/a')}\0x`),
    push('push-cert\0', MAIN),
    packet(MAIN),
    `${packet(MAIN)}PACK`,
    `${push(MAIN)}PA`,
    `0000${push(MAIN)}`,
    `${push(MAIN)}0000${push(MAIN)}`,
    `0001${push(MAIN)}`,
    '{}',
  ]);
  r.each(t, 'duplicate_key', X, [push(MAIN, MAIN)]);
  r.each(t, 'case_duplicate_key', X, [push(MAIN, update('refs/heads/MAIN'))]);
  r.each(t, 'body_too_large', X, [push(...Array(1001).fill(`shallow ${A}`))]);
});

await t.test('however a push arrives, no less than everything before its pack is read', async (t) => {
  const head = `${push(MAIN, update('refs/heads/b'))}${push('option')}PACK`;
  const bytes = Buffer.from(`${head}and more`);
  const lengths = Array.from({ length: bytes.length + 1 }, (_, length) => length);
  t.equal(
    lengths.find((length) => bytesBeforePack(bytes.subarray(0, length)) <= length),
    head.length,
  );
});

await t.test('the refs of a refused push can be listed, up to its first flush or its first fault', async (t) => {
  for (const rest of ['', '0000PACK', `0000${push('an option')}`, 'zzzz', 'ffff', '0020cut short']) {
    t.strictSame(commandLinesOf(Buffer.from(packet(MAIN) + rest)), [MAIN], rest);
  }
  t.equal(commandLinesOf(Buffer.from(packet(MAIN).repeat(5000))).length, 1001);
});
