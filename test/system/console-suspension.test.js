import t from 'tap';
import { button, checkPage, needsBrowser, shows, startBrowser } from '../support/browser.js';
import { startCountersign } from '../support/countersign.js';
import { confirm } from '../support/dialogs.js';

const bannerOf = (page) => page.getByRole('region', { name: 'Emergency stop' });
const codeOf = async (agent) => (await agent.get('/balance')).code;

await t.test('the emergency stop', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t);
  const { open } = await startBrowser(t, countersign);
  const twoAgents = (t) => countersign.workspace(t, { agents: { support: {} } });

  await t.test('an approver stops one agent, every page says so, and an admin resumes it', async (t) => {
    const w = await twoAgents(t);
    const [agent, approver] = [await w.withKey(), await w.person('approver')];
    const admins = await open(t, w, '/agents/billing');
    const page = await open(t, w, '/agents/billing', { as: approver });
    await button(page, 'Stop this agent').click();
    await page.getByLabel('Reason').fill('It <b>loops</b>');
    await checkPage(t, page, 'stopping an agent');
    await button(page, 'Stop billing now').click();
    await shows(t, bannerOf(page), 'The agent billing is stopped');
    t.equal(await codeOf(agent), 'agent_suspended');
    t.equal(await button(page, 'Resume').count(), 0, 'an approver cannot resume');

    await page.getByRole('link', { name: 'Agents and skills' }).click();
    await shows(t, page.getByRole('row', { name: /^billing/ }), /^Stopped$/);
    await shows(t, page.getByRole('row', { name: /^support/ }), 'Not stopped');
    await checkPage(t, page, 'agents with one stopped');

    // This page was open before the stop.
    await shows(t, bannerOf(admins), /By Person \d+, on \d+ \w+ \d{4}.* Reason: It <b>loops<\/b>/);
    await checkPage(t, admins, 'a stopped agent');
    await button(admins, 'Resume billing').last().click();
    await button(admins, 'Resume billing now').click();
    await bannerOf(page).waitFor({ state: 'detached' });
    t.equal(await codeOf(agent), undefined);
  });

  await t.test('someone who can only approve stops all agents from a phone, without giving a reason', async (t) => {
    const w = await twoAgents(t);
    await w.admin.post('/v1/roles', { id: 'on-call', authorities: ['approvals:answer'] });
    const page = await open(t, w, '/queue', { as: await w.person('on-call') });
    await page.setViewportSize({ width: 375, height: 740 });
    await button(page, 'Menu').click();
    await confirm(page, 'Stop all agents', 'Stop all agents now');
    await shows(t, bannerOf(page), 'All agents are stopped');
    t.equal(await codeOf(await w.withKey('support')), 'agent_suspended');
    await checkPage(t, page, 'all agents stopped');
  });

  await t.test('resuming says what will stay stopped', async (t) => {
    const w = await twoAgents(t);
    for (const path of ['workspace', 'agents/billing', 'agents/support']) await w.admin.post(`/v1/${path}/suspend`);
    const page = await open(t, w, '/agents');
    await button(page, 'Resume billing').click();
    await shows(t, page.getByRole('dialog'), 'It will still be stopped');
    await button(page, 'Resume billing now').click();
    await shows(t, page.getByRole('row', { name: /^billing/ }), 'Stopped with all agents');

    await button(page, 'Resume all agents').click();
    await shows(t, page.getByRole('dialog'), 'stay stopped: support.');
    await button(page, 'Resume all agents now').click();
    await shows(t, page.getByRole('row', { name: /^billing/ }), 'Not stopped');
    await shows(t, bannerOf(page), 'The agent support is stopped');
  });

  await t.test('an auditor sees the banner, and no way to stop or resume', async (t) => {
    const w = await twoAgents(t);
    await w.admin.post('/v1/agents/support/suspend');
    const page = await open(t, w, '/agents/billing', { as: await w.person('auditor') });
    await shows(t, bannerOf(page), 'The agent support is stopped');
    await page.getByRole('link', { name: 'Its record' }).waitFor();
    t.equal(await button(page, /^(Stop|Resume)/).count(), 0);
  });
});
