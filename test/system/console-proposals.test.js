import t from 'tap';
import { withKey } from '../support/api.js';
import { button, checkPage, needsBrowser, shows, startBrowser } from '../support/browser.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { confirm } from '../support/dialogs.js';
import { answered, charges } from '../support/outcomes.js';
import { policiesOf } from '../support/policy-pages.js';

await t.test('proposals of changes', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { store: QUICK_STORE });
  const { open } = await startBrowser(t, countersign);

  async function propose(w, change) {
    const { key } = await w.admin.post('/v1/keys', { name: 'CI', authorities: ['policies:propose'] });
    const { file } = await w.admin.get('/v1/policy-file');
    change(file);
    return (await withKey(countersign.control, key).post('/v1/policy-file/apply', { file, why: 'Fewer questions' }))
      .proposal;
  }

  await t.test('a file from CI is shown with its evidence and exposure, and confirming applies it', async (t) => {
    const w = await countersign.workspace(t);
    await answered(w, 'decline', charges(7000));
    await w.policy({ max_risk: 'low', daily_totals: { GBP: 50_000 } });
    await w.policy({ effect: 'exclude', agent_id: 'billing' });
    await propose(w, (file) => {
      file.policies = [{ ...file.policies[0], daily_totals: ['900 GBP'] }];
      file.bands.push({ currency: 'GBP', low_under: '80 GBP' });
    });

    const page = await open(t, w, '/policies');
    await page.getByRole('link', { name: 'Read 3 changes, from CI' }).click();
    for (const text of [
      'Fewer questions',
      'from £50.00 to under £80.00: was medium risk, becomes low',
      '£79.99 a request and £900.00 a day',
      'Without it, the policy “charge” starts to approve charges',
      'which a person declined',
      'It needs 1 person to confirm it',
    ])
      await shows(t, page, text);
    await checkPage(t, page, 'proposed-changes');
    await confirm(page, 'Confirm 3 changes', 'Confirm them');
    await shows(t, page, 'Confirmed: the changes were made');
    await shows(t, page, 'may still wait for them');
    t.strictSame(
      (await policiesOf(w)).map(({ status }) => status),
      ['revoked', 'on'],
    );
  });

  await t.test('an approver who cannot write policies is the second person for a held route', async (t) => {
    const w = await countersign.workspace(t);
    const [approver, auditor] = [await w.person('approver'), await w.person('auditor')];
    await w.admin.put('/v1/approval-routes/high', { role_ids: [], approvers: 2 });
    const { proposal_id } = await w.admin.put('/v1/approval-routes/high', { role_ids: [], approvers: 1 });

    const own = await open(t, w, `/proposals/${proposal_id}`);
    await shows(t, own, 'You have agreed, so it needs somebody else');
    t.equal(await button(own, 'Confirm').count(), 0);
    await shows(t, await open(t, w, `/proposals/${proposal_id}`, { as: auditor }), 'You cannot answer this proposal');

    const page = await open(t, w, `/proposals/${proposal_id}`, { as: approver });
    await shows(t, page, 'Agreed so far:');
    await shows(t, page, 'It needs 1 more person');
    await checkPage(t, page, 'proposed-route');
    await confirm(page, 'Confirm 1 change', 'Confirm them');
    await shows(t, page, 'Confirmed: the changes were made');
    t.equal((await w.admin.get('/v1/approval-routes')).high.approvers, 1);
  });

  await t.test('the dialog says that a new policy will wait for a further person', async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.put('/v1/approval-routes/low', { role_ids: [], approvers: 2 });
    const policy = { name: 'all', selector: 'act', requires: 'charge', per_turn: 1, per_day: 1, mode: 'on' };
    const { id } = await propose(w, (file) => file.policies.push({ ...policy, max_risk: 'low' }));
    const page = await open(t, w, `/proposals/${id}`);
    await shows(t, page, 'Before, it could not spend money');
    await checkPage(t, page, 'proposed-new-policy');
    await button(page, 'Confirm 1 change').click();
    await shows(t, page.getByRole('dialog'), 'The policy “all” will then wait for a further person');
  });

  await t.test('an outdated proposal can only be declined', async (t) => {
    const w = await countersign.workspace(t);
    const policy = await w.policy();
    const { id } = await propose(w, (file) => (file.policies[0].per_day = 5));
    await w.edit(policy, { per_day: 7 });
    const page = await open(t, w, `/proposals/${id}`);
    await shows(t, page, 'Someone has changed the policy “charge” since it was proposed');
    t.equal(await button(page, 'Confirm').count(), 0);
    await confirm(page, 'Decline', 'Decline them');
    await shows(t, page, 'Declined: nothing was changed');
  });
});
