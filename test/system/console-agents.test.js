import t from 'tap';
import { button, checkPage, needsBrowser, shows, startBrowser, tabTo } from '../support/browser.js';
import { startCountersign } from '../support/countersign.js';
import { confirm } from '../support/dialogs.js';
import { shippedFiles } from '../support/ready-skills.js';
import { skillFiles } from '../support/skills.js';
import { startUpstream } from '../support/upstream.js';

const link = (page, name) => page.getByRole('main').getByRole('link', { name, exact: true });

await t.test('agents and skills', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t);
  const { open } = await startBrowser(t, countersign);

  await t.test("an approval of writing to a host is shown on the agent's page, and withdrawn there", async (t) => {
    const upstream = await startUpstream(t);
    const hosts = [upstream.host.replace('localhost', '*')];
    const w = await countersign.workspace(t, { upstream, skills: {}, agent: { hosts } });
    const agent = await w.withKey();
    await w.approve(await agent.post('/notes', {}));
    const page = await open(t, w, '/agents/billing');
    await link(page, upstream.host).waitFor();
    await checkPage(t, page, 'agent with a kept grant');

    await button(page, 'Withdraw').click();
    await button(page, 'Withdraw the approval').click();
    await link(page, upstream.host).waitFor({ state: 'detached' });
    t.equal((await agent.post('/notes', {})).code, 'approval_required');
  });

  await t.test("a cloud's hundreds of hosts are folded away", async (t) => {
    const upstream = await startUpstream(t);
    countersign.files.skills.aws = { files: shippedFiles('aws', upstream.host) };
    t.teardown(() => delete countersign.files.skills.aws);
    const w = await countersign.workspace(t, {
      upstream,
      skills: {},
      agent: { skills: ['aws'], hosts: ['docs.example'] },
    });
    const page = await open(t, w, '/agents/billing');
    const others = page.getByRole('table', { name: 'Its other requests' });
    await shows(t, others, 'docs.example');
    t.ok((await others.getByRole('row').count()) < 10);
    await checkPage(t, page, 'agent with the aws skill');

    await link(page, 'aws').click();
    await others.waitFor({ state: 'detached' });
    await page.getByText(/ and \d+ more$/).click();
    await page.getByText(/sqs\.eu-west-2\./).waitFor();
    await checkPage(t, page, 'the aws skill');
  });

  await t.test('an agent shows what covers each gate, and a key made by keyboard works until revoked', async (t) => {
    const w = await countersign.workspace(t);
    const { summary } = await w.policy();
    const page = await open(t, w, '/agents');
    await link(page, 'billing').waitFor();
    await checkPage(t, page, 'agents');
    await link(page, 'billing').click();
    await shows(t, page.getByRole('row', { name: /^Charge/ }), summary);

    await tabTo(page, page.getByLabel('Name of a new key'));
    await page.keyboard.type('Production\n\n');
    await shows(t, page.getByRole('row', { name: /^Production.*by Admin/ }), 'No use recorded');
    const agent = w.client(await page.getByText(/^csa_/).textContent());
    t.equal((await agent.post('/charges', { account: 'a', pence: 1 })).status, 200);
    await checkPage(t, page, 'agent');

    await page.getByLabel('Name of a new key').fill('Staging');
    await button(page, 'Make a key').dblclick();
    await button(page, 'Revoke Staging').waitFor();
    const [, staging] = await page.getByText(/^csa_/).allTextContents();
    t.equal(await page.getByText('No use recorded').count(), 1, 'the first has been used');
    await confirm(page, 'Revoke Production', 'Revoke the key');
    await shows(t, page, 'Revoked');
    t.strictSame(await page.getByText(/^csa_/).allTextContents(), [staging], "the other key's secret stays");
    t.equal((await w.admin.list('/v1/agents/billing/keys')).length, 2);
    await t.rejects(agent.post('/charges', { account: 'a', pence: 1 }), { status: 407 });
    t.equal(w.sent().length, 1);
  });

  await t.test("a workspace's own skill and agent gate a request, and a fault keeps what was typed", async (t) => {
    const [w, mail] = [await countersign.workspace(t), await startUpstream(t)];
    const page = await open(t, w, '/skills/+new');
    const head = `---\nname: mail\ndescription: Sends e-mail.\nhosts: ['${mail.host}']\n---\n`;
    await page.getByLabel('SKILL.md').fill(head);
    const operation = await page.getByLabel('Text').inputValue();
    await page.getByLabel('Text').fill(operation.replace('binds', 'bind'));
    await button(page, 'Publish the skill').click();
    await shows(t, page.getByRole('alert'), /Text of send\.md: line \d+: .*bind/);
    t.equal(await page.getByLabel('SKILL.md').inputValue(), head);
    await checkPage(t, page, 'skill-form');
    await page.getByLabel('Text').fill(operation);
    await button(page, 'Publish the skill').click();
    await page.getByRole('heading', { name: 'mail' }).waitFor();
    await checkPage(t, page, 'skill');

    await page.goto('/agents/+new');
    await page.getByLabel('Name').fill('outreach');
    await page.getByLabel('mail').check();
    await checkPage(t, page, 'agent-form');
    await button(page, 'Save the agent').click();
    await shows(t, page, 'POST /messages');
    const agent = await w.withKey('outreach');
    t.match((await agent.with({ url: mail.url }).post('/messages', { to: 'a@example.com' })).json.error, {
      reason: 'no_policy',
    });

    await link(page, 'Edit').click();
    await confirm(page, 'Remove outreach', 'Remove for good');
    await link(page, 'billing').waitFor();
    t.same(await w.admin.list('/v1/agents').then((agents) => agents.map(({ id }) => id)), ['billing']);
  });

  await t.test("an agent from the operator's files has no form, even at the editor's address", async (t) => {
    const page = await open(t, await countersign.workspace(t), '/agents/billing/edit');
    await shows(t, page, 'is changed there');
    t.equal(await page.locator('main :is(.button, input)').count(), 0);
  });

  await t.test('a form that was opened before another change never undoes it, and keeps what was typed', async (t) => {
    const w = await countersign.workspace(t);
    const files = (prose) => ({ files: skillFiles({ name: 'own', hosts: ['own.example.com'], gates: {}, prose }) });
    await w.admin.post('/v1/skills', files('First.'));
    await w.admin.post('/v1/agents', { id: 'own' });
    await w.admin.post('/v1/roles', { id: 'own', authorities: ['read'] });
    const person = `/people/${(await w.person('auditor')).id}`;
    for (const [path, at, change, save, field, verb] of [
      ['/agents/own', '/edit', { skills: ['own'] }, 'Save the agent', 'Other hosts'],
      ['/skills/own', '/edit', files('Second.'), 'Publish the skill', 'SKILL.md', 'Replace the skill'],
      ['/roles/own', '', { authorities: ['turns:open'] }, 'Save the role'],
      [person, '', { role_ids: ['approver'] }, 'Save the roles'],
    ]) {
      const page = await open(t, w, path + at);
      await button(page, save).waitFor();
      if (field) await page.getByLabel(field).fill('typed.example.com');
      const changed = await w.admin.put(`/v1${path}`, change);
      // A refusal makes the page read everything again, which must not give the form the new version.
      for (let tries = 0; tries < 2; tries++) {
        const answer = page.waitForResponse((response) => response.request().method() === 'PUT');
        await (verb ? confirm(page, save, verb) : button(page, save).click());
        t.equal((await answer).status(), 409, path);
        await page.getByRole('alert').getByText('What you entered is still here').waitFor();
        await page.locator('form[aria-busy=false]').waitFor();
      }
      if (field) t.equal(await page.getByLabel(field).inputValue(), 'typed.example.com');
      t.strictSame(await w.admin.get(`/v1${path}`), changed);
    }
  });

  await t.test("an agent's page says what happens to the requests that no skill lists", async (t) => {
    const w = await countersign.workspace(t, {
      skills: { payments: { unlisted: undefined } },
      agent: { hosts: ['*', 'docs.example.com'], tcp_hosts: ['git.example.com:22'] },
    });
    const page = await open(t, w, '/agents/billing');
    const rows = page.getByRole('table', { name: 'Its other requests' }).locator('tbody tr');
    await rows.first().waitFor();
    t.strictSame(await rows.evaluateAll((all) => all.map(({ cells }) => [...cells].map((cell) => cell.textContent))), [
      [w.upstream.host, 'Sent with no approval', 'A person must approve each one'],
      ['docs.example.com', 'Sent with no approval', 'Sent with no approval'],
      ['git.example.com:22Not decrypted, so reads and writes look alike', ...Array(2).fill('Sent with no approval')],
      ['Any other host', 'Sent with no approval', 'A person must approve the host first'],
      ['Any other port', 'Refused', 'Refused'],
    ]);
    await shows(t, page, 'docs.example.com, git.example.com:22 (any protocol, unread)');
    await checkPage(t, page, 'agent-traffic');
  });

  await t.test("a skill's Markdown is formatted, and links to and loads nothing", async (t) => {
    const w = await countersign.workspace(t);
    const files = skillFiles({ name: 'mail', hosts: ['own.example.com'], gates: {} });
    files['SKILL.md'] += [
      '# Sending',
      'Costs **&euro;5** &mdash; see [the prices](https://example.com), <https://example.com/a> and R&D; notes.[^1]',
      '![A chart](https://example.com/chart.png) <img src="https://example.com/b.png"> <b>plain</b>',
      '- [x] Checked\n- [ ] Not checked',
      '| Plan | Limit |\n| :-- | --: |\n| Free | 100 |',
      `\`\`\`\n${'long_'.repeat(60)}\n\`\`\``,
      '> [!NOTE]\n> Quoted.',
      '[^1]: A footnote.',
    ].join('\n\n');
    await w.admin.post('/v1/skills', { files });
    const page = await open(t, w, '/skills/mail');
    const prose = page.locator('.description');
    await shows(t, prose, 'Costs €5 — see the prices, https://example.com/a and R&D; notes.');
    await shows(t, prose, '<b>plain</b>');
    t.equal(await prose.getByRole('cell').count(), 2);
    t.equal(await prose.locator('a, img, input, b, h1').count(), 0);
    await checkPage(t, page, 'skill-prose');
  });

  await t.test('a new agent, skill or role never takes the place of one with its name', async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.post('/v1/skills', { files: skillFiles({ name: 'mail', hosts: ['own.example.com'], gates: {} }) });
    await w.admin.post('/v1/agents', { id: 'mail', skills: ['mail'] });
    await w.admin.post('/v1/roles', { id: 'mail', authorities: ['turns:open'] });
    for (const [kind, save] of [
      ['agent', 'Save the agent'],
      ['skill', 'Publish the skill'],
      ['role', 'Save the role'],
    ]) {
      const before = await w.admin.get(`/v1/${kind}s/mail`);
      const page = await open(t, w, `/${kind}s/+new`);
      if (kind !== 'skill') await page.getByLabel('Name', { exact: true }).fill('mail');
      await button(page, save).click();
      await shows(t, page.getByRole('alert'), new RegExp(`There is already an? ${kind} "mail"`));
      t.strictSame(await w.admin.get(`/v1/${kind}s/mail`), before);
    }
  });

  await t.test('explain says why a request would wait, and raises nothing', async (t) => {
    const w = await countersign.workspace(t);
    await w.policy({ conditions: [{ field: 'pence', op: '<=', value: 500 }] });
    const page = await open(t, w, '/explain?agent_id=billing', { as: await w.person('auditor') });
    await page.getByLabel('URL').fill(`${w.upstream.url}/charges`);
    await page.getByLabel('Body').fill('{"account":"a","pence":501}');
    await button(page, 'Explain').click();
    await shows(t, page, 'It would wait for a person');
    await checkPage(t, page, 'explain');
    for (const edit of [
      () => page.getByLabel('Body').fill('{"account":"a","pence":502}'),
      () => page.getByLabel('Method').selectOption('GET'),
    ]) {
      await page.getByText('It would wait for a person').waitFor();
      await edit();
      await shows(t, page, 'Describe a request');
      await button(page, 'Explain').click();
    }
    await shows(t, page, 'It would be sent with no approval');
    t.same(await w.admin.list('/v1/approvals'), []);

    await link(page, 'Skills').click();
    await link(page, w.skillIds.payments).waitFor();
    t.equal(await link(page, 'Add a skill').count(), 0, 'an auditor is offered no change');
    await checkPage(t, page, 'skills');
  });
});
