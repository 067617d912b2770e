import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { parseSkill } from '#src/config/skills/skill.js';
import { namesReader } from '#src/engine/request/formats/graphql-names.js';
import { answerGraphql, TRUE_NAMES } from '../../../support/github-graphql.js';
import { shippedFiles } from '../../../support/ready-skills.js';
import { holdsForAll } from '../../../support/seeded.js';

const { graphql_names: templates } = parseSkill('github', shippedFiles('github', 'api.github.com'));
const DOCS = 'repository(owner: "acme", name: "docs")';
const SHOP = 'repository(owner: "acme", name: "shop")';

const namesIn = (request, response = answerGraphql(request)) =>
  namesReader(templates, JSON.stringify(request))?.(response) ?? [];
const namesOf = (query, variables) => Object.fromEntries(namesIn({ query, variables }));

await t.test('an ID is named through aliases, fragments, variables and lists', async (t) => {
  const [pull, issue] = [{ PR_a1: 'acme/shop#1' }, { I_a3: 'acme/shop#3' }];
  for (const [query, names, variables] of [
    [`{ ${SHOP} { id pullRequest(number: 1) { id } } }`, { R_a: 'acme/shop', ...pull }],
    ['{ repository(owner: "acme", name: "shop", number: 2) { pullRequest(number: 1, name: "docs") { id } } }', pull],
    [`{ r: ${SHOP} { p: pullRequest(number: 1) { key: id } } }`, pull],
    [`{ ${SHOP} { ...F } } fragment F on Repository { pullRequest(number: 1) { id } }`, pull],
    [`{ ${SHOP} { issueOrPullRequest(number: 3) { ... on Issue { id } ... on PullRequest { id } } } }`, issue],
    [`{ ${SHOP} { pullRequests { nodes { id number } } } }`, { ...pull, PR_a2: 'acme/shop#2' }],
    [
      'query ($owner: String!, $n: Int = 1) { repository(owner: "acme", name: $owner) { pullRequest(number: $n) { id } } }',
      pull,
      { owner: 'shop', name: 'docs' },
    ],
  ])
    t.strictSame(namesOf(query, variables), names, query);
});

await t.test('a key that holds some other field names nothing', async (t) => {
  for (const query of [
    `{ ${DOCS} { id: description pullRequest(number: 1) { id: title } } }`,
    `{ ${DOCS} { pullRequest(number: 1) { id @skip(if: true) id: title } } }`,
    `{ ${DOCS} { pullRequests { nodes { id number: additions } } } }`,
    `{ ${DOCS} { pullRequest(number: 1) @skip(if: true) { id } pullRequest: parent { id } } }`,
    `{ ${DOCS} { parent { pullRequest(number: 1) { id } } } }`,
    `{ ${DOCS} @skip(if: true) { id } ${SHOP} { id } }`,
    `{ ${DOCS} { id @rewrite(to: "R_a") } }`,
    `{ ${DOCS} @rewrite(name: "shop") { id } }`,
  ])
    t.strictSame(namesOf(query), {}, query);

  const query = `query A { ${DOCS} { id } } query B { ${SHOP} { id } }`;
  const shop = answerGraphql({ query, operationName: 'B' });
  t.strictSame(namesIn({ query, operationName: 'A' }, shop), [], 'a server might run the other operation');
  t.strictSame(namesIn([{ query: `{ ${SHOP} { id } }` }], [shop]), [], 'a batch');
});

await t.test('a response of any other shape names nothing, and neither does a name that is too long', async (t) => {
  const request = { query: `{ ${SHOP} { id } }` };
  for (const repository of [null, 'R_a', { id: 5 }, { id: null }, { id: ['R_a'] }, { id: 'R'.repeat(201) }])
    t.strictSame(namesIn(request, { data: { repository } }), []);
  for (const response of [null, 'text', [], { errors: [{}] }]) t.strictSame(namesIn(request, response), []);
  t.strictSame(namesOf(`{ repository(owner: "${'a'.repeat(200)}", name: "shop") { id } }`), {});
});

await t.test('whatever the query, a name is never wrong', async (t) => {
  const keys = ['id', 'number', 'repository', 'pullRequest', 'nodes'];
  const alias = fc.option(fc.constantFrom(...keys), { freq: 2 });
  const skip = fc.constantFrom('', '', '', '@skip(if: true)');
  const selection = (...choices) =>
    fc
      .array(fc.tuple(alias, fc.oneof(...choices), skip, fc.boolean()), { minLength: 1, maxLength: 3 })
      .map((fields) =>
        fields.map(([key, [name, inside = ''], directive, isWrapped]) => {
          const field = `${key ? `${key}: ` : ''}${name} ${directive} ${inside}`;
          return isWrapped ? `... { ${field} }` : field;
        }),
      )
      .map((fields) => `{ ${fields.join(' ')} }`);
  const leaf = (...names) => fc.tuple(fc.constantFrom(...names));
  const branch = (inside, ...names) => fc.tuple(fc.constantFrom(...names), inside);
  const pull = selection(leaf('id'), leaf('id', 'number', 'title', 'additions'));
  const inRepository = [
    leaf('id', 'description'),
    branch(pull, 'pullRequest(number: 1)', 'pullRequest(number: 2)'),
    branch(selection(branch(pull, 'nodes')), 'pullRequests'),
  ];
  const repository = selection(...inRepository, branch(selection(...inRepository), 'parent'));

  let named = 0;
  const isTrue = (query) => {
    for (const [id, name] of namesIn({ query })) assert.equal(name, TRUE_NAMES[id], `${++named}: ${id}`);
  };
  await holdsForAll(t, fc.property(selection(branch(repository, DOCS, SHOP)), isTrue), 2000);
  t.ok(named > 100, `${named} IDs were named`);
});
