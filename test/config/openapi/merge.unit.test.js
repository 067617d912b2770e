import t from 'tap';
import { documentWith, imported, INTEGER, object, shop, taking, TEXT } from '../../support/openapi.js';

const REFUND = 'create-refund.md';

/** Imports the shop, edits its files, and imports a changed document over them. */
async function again(editFiles, changeDocument) {
  const { files, record } = await imported(shop());
  editFiles(files);
  const document = shop();
  changeDocument(
    document.paths,
    document.paths['/refunds'].post.requestBody.content['application/json'].schema.properties,
  );
  const next = await imported(document, { earlier: { files, record } });
  const details = next.changes.flatMap((change) =>
    change.details.map((detail) => `${change.kind} ${change.file}: ${detail}`),
  );
  return { ...next, before: files, document, details };
}
const replace = (file, from, to) => (files) => void (files[file] = files[file].replace(from, to));
const nothing = () => {};

await t.test('the same document changes no byte of an edited skill', async (t) => {
  const { files, before, changes } = await again(replace(REFUND, /\n/g, '\r\n'), nothing);
  t.strictSame([files, changes], [before, []]);
});

await t.test('edits, comments and prose stay, while the rest follows the document', async (t) => {
  const { gate, files, details } = await again(
    (edited) => {
      replace(REFUND, 'low: 5000', 'low: 1000')(edited);
      replace(REFUND, '  free: [note]', '  # Agreed with finance.\n  free: [note, reason]')(edited);
      replace(REFUND, 'Refund an order', 'Ask Sam first.')(edited);
      replace(REFUND, /\n/g, '\r\n')(edited);
    },
    (paths, properties) => {
      Object.assign(properties, { reason: TEXT, store: TEXT, order: undefined });
      paths['/refunds'].post.summary = 'Refund it';
    },
  );
  const { binds, free, bands } = gate('POST /refunds');
  t.strictSame([binds, free, bands.low], [['amount_pence', 'store'], ['note', 'reason'], 1000]);
  t.match(files[REFUND], /# Agreed with finance\..*Ask Sam first\./s);
  t.strictSame(details, [
    `changed ${REFUND}: binds gains store`,
    `changed ${REFUND}: binds loses order`,
    `changed ${REFUND}: kept your prose, though the description has changed`,
  ]);
});

await t.test('the labels and the payee that a person chose outlast a changed document', async (t) => {
  const choose = replace(REFUND, '  free: [note]', '  free: [note]\n  show: { order: Order number }\n  payee: order');
  const chosen = { show: [{ field: 'order', label: 'Order number' }], payee: ['order'] };
  const grown = await again(choose, (_, properties) => Object.assign(properties, { store: TEXT }));
  t.has(grown.gate('POST /refunds'), { ...chosen, binds: ['order', 'amount_pence', 'store'] });

  const shrunk = await again(choose, (_, properties) => Object.assign(properties, { order: undefined }));
  t.has(shrunk.gate('POST /refunds'), chosen);
  t.match(shrunk.details, [/kept as it was.*"order" must also be in binds/]);
});

await t.test('a new operation is added, and one that is gone keeps its gate and is listed once', async (t) => {
  const next = await again(nothing, (paths) => {
    delete paths['/products/{id}'].delete;
    paths['/payouts'] = { post: { operationId: 'createRefund' } };
  });
  t.strictSame(next.details, [
    'added create-refund-2.md: create_payout, high risk',
    'gone delete-product.md: its gate is kept',
  ]);
  t.ok(next.gate('DELETE /products/{id}') && next.gate('POST /payouts'));
  t.strictSame((await imported(next.document, { earlier: next })).changes, []);
});

await t.test('a file that was removed stays away, and one that was moved is followed', async (t) => {
  const { files, gate, details } = await again(
    (edited) => {
      edited['money/refund.md'] = edited[REFUND];
      delete edited[REFUND];
      delete edited['update-product.md'];
    },
    (_paths, properties) => (properties.store = TEXT),
  );
  t.notOk(REFUND in files || gate('PATCH /products/{id}'));
  t.strictSame(details, ['changed money/refund.md: binds gains store']);
});

await t.test('a gate that no longer fits its edits is left whole, and said to be', async (t) => {
  const { files, before, details } = await again(replace(REFUND, 'low: 5000', 'low: 1000'), (_paths, properties) =>
    Object.assign(properties, { amount_pence: undefined, total_pence: INTEGER }),
  );
  t.equal(files[REFUND], before[REFUND]);
  t.match(details, [/kept as it was, since .*"amount_pence" must be in binds/]);
});

await t.test('a newer document never lowers a risk or takes a gate away', async (t) => {
  const version = (summary) => documentWith({ '/a': { post: taking(object({}), { summary }), get: { summary } } });
  const first = await imported(version('Execute, then delete it'));
  const { gate, changes } = await imported(version('List it'), { earlier: first });
  t.match(gate('POST /a'), { risk: 'high', auto: 'never' });
  t.match(gate('GET /a'), { risk: 'high' });
  t.match(
    changes.flatMap(({ details }) => details).join('\n'),
    /kept risk: high, where the document now suggests medium/,
  );

  const gated = await imported(version('Delete it'), { earlier: await imported(version('List it')) });
  t.match([gated.gate('GET /a'), gated.gate('POST /a')], [{ risk: 'high' }, { risk: 'high' }], 'but it may raise one');
});

await t.test("another API's document is refused", async (t) => {
  const other = documentWith({ '/pets': { post: {} } });
  await t.rejects(imported(other, { earlier: await imported(shop()) }), /no operation in common with the skill "shop"/);
});
