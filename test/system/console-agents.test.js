import t from 'tap';
import { button, checkPage, needsBrowser, shows, startBrowser, tabTo } from '../support/browser.js';
import { startCountersign } from '../support/countersign.js';
import { skillFiles } from '../support/skills.js';
import { startUpstream } from '../support/upstream.js';

const link = (page, name) => page.getByRole('main').getByRole('link', { name, exact: true });

await t.test('agents and skills', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t);
  const { open } = await startBrowser(t, countersign);

  await t.test("a yes to writing to a host is shown on the agent's page, and withdrawn there", async (t) => {
    const upstream = await startUpstream(t);
    const hosts = [upstream.host.replace('localhost', '*')];
    const w = await countersign.workspace(t, { upstream, skills: {}, agent: { hosts } });
    const agent = await w.withKey();
    await w.approve(await agent.post('/notes', {}));
    const page = await open(t, w, '/agents/billing');
    await link(page, upstream.host).waitFor();
    await checkPage(t, page, 'agent with a kept grant');

    await button(page, 'Withdraw').click();
    await link(page, upstream.host).waitFor({ state: 'detached' });
    t.equal((await agent.post('/notes', {})).code, 'approval_required');
  });

  await t.test('an agent shows what covers each gate, and a key made by keyboard works until revoked', async (t) => {
    const w = await countersign.workspace(t);
    const { summary } = await w.policy();
    const page = await open(t, w, '/agents');
    await link(page, 'billing').waitFor();
    await checkPage(t, page, 'agents');
    await link(page, 'billing').click();
    await shows(t, page.getByRole('row', { name: /^charge/ }), summary);

    await tabTo(page, button(page, 'Make a key'));
    await page.keyboard.press('Enter');
    const agent = w.client(await page.getByText(/^csa_/).textContent());
    t.equal((await agent.post('/charges', { account: 'a', pence: 1 })).status, 200);
    await checkPage(t, page, 'agent');

    await button(page, 'Revoke').click();
    await shows(t, page, 'Revoked');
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
    await shows(t, page.getByRole('alert'), /send\.md:\d+: .*bind/);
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
    await page.getByLabel('Its name, to confirm').fill('outreach');
    await button(page, 'Remove outreach').click();
    await link(page, 'billing').waitFor();
    t.same(await w.admin.list('/v1/agents').then((agents) => agents.map(({ id }) => id)), ['billing']);
  });

  await t.test('a form that was opened before another change never undoes it, and keeps what was typed', async (t) => {
    const w = await countersign.workspace(t);
    const files = (prose) => ({ files: skillFiles({ name: 'own', hosts: ['own.example.com'], gates: {}, prose }) });
    await w.admin.post('/v1/skills', files('First.'));
    await w.admin.post('/v1/agents', { id: 'own' });
    await w.admin.post('/v1/roles', { id: 'own', authorities: ['read'] });
    const person = `/people/${(await w.person('auditor')).id}`;
    const page = await open(t, w, '/agents');
    for (const [path, at, change, save, field] of [
      ['/agents/own', '/edit', { skills: ['own'] }, 'Save the agent', 'Other hosts'],
      ['/skills/own', '/edit', files('Second.'), 'Publish the skill', 'SKILL.md'],
      ['/roles/own', '', { authorities: ['turns:open'] }, 'Save the role'],
      [person, '', { role_ids: ['approver'] }, 'Save the roles'],
    ]) {
      await page.goto(`${path}${at}?workspace=${w.name}`);
      await button(page, save).waitFor();
      if (field) await page.getByLabel(field).fill('typed.example.com');
      const changed = await w.admin.put(`/v1${path}`, change);
      // A refusal makes the page read everything again, which must not give the form the new version.
      for (let tries = 0; tries < 2; tries++) {
        const answer = page.waitForResponse((response) => response.request().method() === 'PUT');
        await button(page, save).click();
        t.equal((await answer).status(), 409, path);
        await page.locator('form[aria-busy=false]', { hasText: 'What you entered is still here' }).waitFor();
      }
      if (field) t.equal(await page.getByLabel(field).inputValue(), 'typed.example.com');
      t.strictSame(await w.admin.get(`/v1${path}`), changed);
    }
  });

  await t.test('explain says why a request would wait, and raises nothing', async (t) => {
    const w = await countersign.workspace(t);
    await w.policy({ conditions: [{ field: 'pence', op: '<=', value: 500 }] });
    const page = await open(t, w, '/explain?agent_id=billing', { as: await w.person('auditor') });
    await page.getByLabel('URL').fill(`${w.upstream.url}/charges`);
    await page.getByLabel('Body').fill('{"account":"a","pence":501}');
    await button(page, 'Explain').click();
    await shows(t, page, 'approval_required: conditions_not_met');
    await checkPage(t, page, 'explain');
    t.same(await w.admin.list('/v1/approvals'), []);

    await link(page, 'Skills').click();
    await link(page, w.skillIds.payments).waitFor();
    t.equal(await link(page, 'Add a skill').count(), 0, 'an auditor is offered no change');
    await checkPage(t, page, 'skills');
  });
});
