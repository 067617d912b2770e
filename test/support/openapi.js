import { fileURLToPath } from 'node:url';
import { readDocument } from '#src/config/openapi/document.js';
import { draftSkill } from '#src/config/openapi/import.js';
import { parseSkill } from '#src/config/skills/skill.js';

/** .ci/install-github-api puts it there. */
export const GITHUB_API = fileURLToPath(new URL('../../.ci/github-api/api.github.com.json', import.meta.url));

export const TEXT = { type: 'string' };
export const INTEGER = { type: 'integer' };
export const object = (properties, required = []) => ({ type: 'object', properties, required });
export const listOf = (items) => ({ type: 'array', items });

/** An operation whose body has this schema. */
export const taking = (schema, more = {}, label = 'application/json') => ({
  requestBody: { content: { [label]: { schema } } },
  ...more,
});

export const documentWith = (paths, more = {}) => ({
  openapi: '3.1.0',
  info: { title: 'Shop', version: '1' },
  servers: [{ url: 'https://api.shop.example' }],
  paths,
  ...more,
});

/** A small API: a read, a payment, a change, a search and a deletion. */
export const shop = (more) =>
  documentWith(
    {
      '/refunds': {
        get: { operationId: 'listRefunds', summary: 'List refunds' },
        post: taking(object({ order: TEXT, amount_pence: INTEGER, note: TEXT }, ['order', 'amount_pence']), {
          operationId: 'createRefund',
          summary: 'Refund an order',
        }),
      },
      '/products/search': { post: taking(object({ text: TEXT }), { operationId: 'searchProducts' }) },
      '/products/{id}': {
        patch: taking(object({ title: TEXT }), { operationId: 'updateProduct' }),
        delete: { operationId: 'deleteProduct', summary: 'Delete a product' },
      },
    },
    more,
  );

/** Imports a document, given as data or as text, and loads the result as a server would. */
export async function imported(document, { earlier, ...options } = {}) {
  const text = typeof document === 'string' ? document : JSON.stringify(document);
  const before = earlier && { ...earlier, skill: parseSkill('', earlier.files) };
  const draft = draftSkill(await readDocument(text), 'shop', options, before);
  const skill = parseSkill('', draft.files);
  const gate = (matches) => skill.operations.find((each) => each.gate?.matches === matches)?.gate;
  return { ...draft, record: JSON.parse(JSON.stringify(draft.record)), skill, gate };
}

/** The gate and the notes that one operation gets. */
export async function suggested(at, operation, options, more) {
  const [method, path] = at.split(' ');
  const { skill, record } = await imported(
    documentWith({ [path]: { [method.toLowerCase()]: operation } }, more),
    options,
  );
  return { ...skill.operations[0].gate, notes: record.operations[0].notes.join(' '), skill };
}
