import t from 'tap';
import { PROXY_ROUTES } from '#src/protocol/messages.js';
import { reported, wordFor } from '../support/activity.js';
import { button, checkPage, needsBrowser, press, shows, startBrowser } from '../support/browser.js';
import { startCountersign } from '../support/countersign.js';
import { asProxy, PROXY_KEY } from '../support/protocol.js';
import { startUpstream } from '../support/upstream.js';

const section = (page, name) => page.getByRole('region', { name, exact: true });
const REFUSED = { kind: 'refused', decision: 'refused', code: 'host_not_allowed' };

await t.test("an agent's activity", needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { variables: { COUNTERSIGN_PROXY_KEY: PROXY_KEY } });
  const { open } = await startBrowser(t, countersign);
  const report = (lines) => asProxy(countersign.control, PROXY_KEY).post(PROXY_ROUTES.activity, { lines });

  await t.test('requests appear on the open page, where a write is gated and a host allowed by keyboard', async (t) => {
    const [w, unknown] = [await countersign.workspace(t, { skills: {} }), await startUpstream(t)];
    await w.admin.post('/v1/agents', { id: 'own', hosts: [w.upstream.host] });
    const agent = await w.withKey('own');
    const page = await open(t, w, '/agents/own');
    await shows(t, page, 'No requests yet');
    for (const id of [1, 2]) await agent.post(`/tickets/${id}/replies`, {});
    await agent.post('/search', {});
    await agent.get('/tickets/1');
    await agent.with({ url: unknown.url }).get('/weather');
    await shows(t, section(page, 'Refused'), 'Host not allowed');
    await shows(t, section(page, 'Writes with no gate'), '2 requests, last on');
    await shows(t, section(page, 'Reads and approved requests'), 'GET /tickets/{id}');
    await checkPage(t, page, 'activity');

    const dialog = page.getByRole('dialog');
    await press(page, button(page, 'Gate POST /tickets/{id}/replies'));
    await shows(t, dialog, "Each of its other writes to this host will need a person's approval too");
    await dialog.getByLabel('Let them pass').check();
    await shows(t, dialog, 'will be treated as they are now');
    await checkPage(t, page, 'activity-gate');
    await press(page, button(dialog, 'Add the gate'));
    await shows(t, section(page, 'Writes with no gate'), 'Has a gate');
    await shows(t, section(page, 'What needs approval'), 'Post tickets replies');
    t.equal(await page.locator(':focus').textContent(), 'The operation now has a gate.');
    t.equal((await agent.post('/tickets/3/replies', {})).code, 'approval_required');
    t.equal((await agent.post('/search', {})).status, 200);

    await press(page, button(page, `Allow this host ${unknown.host}`));
    await shows(t, dialog, 'Writes will be sent with no approval');
    await press(page, button(dialog, 'Allow the host'));
    await shows(t, section(page, 'Refused'), 'Host now allowed');
    t.equal((await agent.with({ url: unknown.url }).get('/weather')).status, 200);

    const approver = await open(t, w, '/agents/own', { as: await w.person('approver') });
    await shows(t, approver, 'Someone who may edit agents and skills');
    t.equal(await button(approver, /^Gate /).count(), 0);
  });

  await t.test("for the operator's agent, the page gives the text to paste", async (t) => {
    const w = await countersign.workspace(t, { skills: {}, agent: { hosts: ['api.example.com'] } });
    await report([reported(w), reported(w, { ...REFUSED, host: '[::1]:8443' })]);
    const page = await open(t, w, '/agents/billing');
    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    const dialog = page.getByRole('dialog');
    const copied = async (name) => {
      await button(dialog, name).click();
      await dialog.getByText('Copied').waitFor();
      return page.evaluate(() => navigator.clipboard.readText());
    };

    await button(page, 'Gate POST /notes').click();
    await shows(t, dialog, 'countersign reload');
    await checkPage(t, page, 'activity-paste');
    const plan = await w.admin.get('/v1/activity/gate?agent_id=billing&host=api.example.com&method=POST&path=/notes');
    t.equal(await copied('Copy post_notes.md'), plan.paste[1].content);
    await button(dialog, 'Close').click();

    await button(page, 'Allow this host').click();
    t.equal(await copied('Copy the line'), 'hosts: ["api.example.com", "[::1]:8443"]');
  });

  await t.test('hundreds of lines stay short to read, can be searched, and stay text', async (t) => {
    const w = await countersign.workspace(t, { skills: {}, agent: { hosts: ['api.example.com'] } });
    const markup = '/<img/src=x>';
    await report([
      reported(w, { path: '/v1/refunds', count: 1200 }),
      reported(w, { path: `/${'long-words/'.repeat(17)}`, count: 40 }),
      reported(w, { path: markup, count: 30 }),
      ...Array.from({ length: 500 }, (_, n) => reported(w, { path: `/${wordFor(n)}` })),
      ...Array.from({ length: 290 }, (_, n) =>
        reported(w, { ...REFUSED, host: `${wordFor(n)}.${'x'.repeat(60)}.example` }),
      ),
      reported(w, { method: 'DELETE', path: '/v1/customers/{id}' }),
    ]);
    const page = await open(t, w, '/agents/billing');
    const writes = section(page, 'Writes with no gate');
    await shows(t, writes, 'leaves out 204 requests');
    await shows(t, writes, markup);
    t.equal(await writes.locator('img').count(), 0);
    t.match(await writes.locator('code').allTextContents(), { length: 5, 0: 'POST /v1/refunds' });
    await checkPage(t, page, 'activity-many');

    await button(writes, 'Show all 300 lines').click();
    t.equal(await writes.locator('code').count(), 300);
    await page.getByLabel('Find a host or a path').fill('delete customers');
    await shows(t, section(page, 'Refused'), 'Nothing here matches');
    await page.reload();
    await shows(t, writes, 'DELETE /v1/customers/{id}');
    t.equal(await writes.locator('code').count(), 1, 'the search is kept in the address');
  });
});
