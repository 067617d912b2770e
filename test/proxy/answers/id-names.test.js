import t from 'tap';
import { onEachStore } from '../../support/countersign.js';
import { startGitHubGraphql } from '../../support/github-graphql.js';

const merge = {
  requires: 'merge',
  matches: 'POST /graphql',
  body: 'graphql',
  when: { mutation: 'mergePullRequest' },
  binds: ['id', 'branch', 'batch'],
  covers: 'batch',
  identified_by: 'batch',
};
const github = {
  gates: { merge },
  graphql_names: { 'repository.pullRequest': '{repository.owner}/{repository.name}#{pullRequest.number}' },
};

const lookUp = (agent, owner = 'acme') =>
  agent.post('/graphql', {
    query: 'query ($o: String!) { repository(owner: $o, name: "shop") { pullRequest(number: 1) { id } } }',
    variables: { o: owner },
  });
const askToMerge = (agent, id = 'PR_a1', more = '') =>
  agent.post('/graphql', { query: `mutation { mergePullRequest(id: "${id}" ${more}) { clientMutationId } }` });

await onEachStore(t, async (t, countersign) => {
  async function setUp(t, more) {
    const w = await countersign.workspace(t, { upstream: await startGitHubGraphql(t), skills: { github }, ...more });
    const namesOn = async (refusal) => (await w.approvalOf(refusal)).names;
    return { w, agent: await w.withKey(), namesOn };
  }

  await t.test('an approval names an ID that its agent looked up, and the queue finds it by that name', async (t) => {
    const { w, agent, namesOn } = await setUp(t);
    t.strictSame((await lookUp(agent)).json, { data: { repository: { pullRequest: { id: 'PR_a1' } } } });
    const refusal = await askToMerge(agent);
    t.strictSame(await namesOn(refusal), { id: 'acme/shop#1' });
    t.strictSame(await namesOn(await askToMerge(agent, 'PR_a2')), {});
    t.equal(w.sent().length, 1, 'the proxy sent nothing of its own');

    const { items } = await w.admin.get(`/v1/queue?q=${encodeURIComponent('Shop#1')}`);
    t.strictSame(
      items.map(({ approval }) => [approval.bound, approval.names]),
      [[{ id: 'PR_a1' }, { id: 'acme/shop#1' }]],
    );
    await w.approve(refusal);
    t.equal((await askToMerge(agent)).status, 200);
    t.strictSame((await w.records())[0].names, { id: 'acme/shop#1' }, 'the record keeps the name');
    t.match((await w.admin.call('GET', '/v1/records/export?format=csv')).text, 'acme/shop#1');
  });

  await t.test(
    'a name stays with its ID: other text does not get it, nor a later request under a unit grant',
    async (t) => {
      const { w, agent, namesOn } = await setUp(t);
      await lookUp(agent);
      t.strictSame(await namesOn(await askToMerge(agent, 'PR_a2', 'branch: "PR_a1"')), {});

      await w.approve(await askToMerge(agent, 'PR_a1', 'batch: "b"'), { extent: 'unit' });
      for (const id of ['PR_a1', 'PR_a2']) await askToMerge(agent, id, 'batch: "b"');
      t.strictSame(
        (await w.records()).map(({ bound, names }) => [bound.id, names]),
        [
          ['PR_a2', {}],
          ['PR_a1', { id: 'acme/shop#1' }],
        ],
      );
    },
  );

  await t.test("one agent's look-up names nothing for another", async (t) => {
    const { w, agent, namesOn } = await setUp(t, { agents: { support: {} } });
    await lookUp(await w.withKey('support'));
    t.strictSame(await namesOn(await askToMerge(agent)), {});
  });

  await t.test('an open approval gains a name when it is asked again, and that name then stays', async (t) => {
    const { agent, namesOn } = await setUp(t);
    const refusal = await askToMerge(agent);
    for (const owner of ['acme', 'ACME']) {
      await lookUp(agent, owner);
      t.strictSame((await askToMerge(agent)).approvalIds, refusal.approvalIds);
      t.strictSame(await namesOn(refusal), { id: 'acme/shop#1' });
    }
  });

  await t.test('any text in a name is stored, except a secret', async (t) => {
    const { w, agent, namesOn } = await setUp(t);
    await lookUp(agent, `a\0"\\ ghp_${'x1'.repeat(18)} `);
    const refusal = await askToMerge(agent);
    await askToMerge(agent);
    t.strictSame(await namesOn(refusal), { id: 'a\0"\\ ghp_[hidden] /shop#1' });
    t.equal((await w.admin.get('/v1/queue?q=shop')).total, 1);
  });

  await t.test('a response that cannot be read reaches the agent unchanged, and names nothing', async (t) => {
    const { w, agent, namesOn } = await setUp(t);
    const data = { repository: { pullRequest: { id: 'PR_a1' } } };
    for (const [status, text] of [
      [200, '<html>'],
      [200, JSON.stringify({ data, padding: 'x'.repeat(100_000) })],
      [502, JSON.stringify({ data })],
    ]) {
      w.upstream.respond = (_request, response) => response.writeHead(status).end(text);
      t.hasStrict(await lookUp(agent), { status, text });
      t.strictSame(await namesOn(await askToMerge(agent)), {});
    }
  });
});
