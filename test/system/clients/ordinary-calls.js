/** For each gate of each ready skill, by its file's name, a call to it as its SDK's users would write one. */
const pounds = { amount: 500, currency: 'gbp', description: 'Order 7', metadata: { order: '7' } };

const stripe = {
  refund: ['refunds.create', { charge: 'ch_1', amount: 500, reason: 'duplicate', expand: ['charge'] }],
  'payment-intent': [
    'paymentIntents.create',
    {
      ...pounds,
      customer: 'cus_1',
      payment_method: 'pm_1',
      confirm: true,
      automatic_payment_methods: { enabled: true },
    },
  ],
  'payment-intent-confirm': ['paymentIntents.confirm', 'pi_1', { payment_method: 'pm_1' }],
  'payment-intent-capture': ['paymentIntents.capture', 'pi_1', { amount_to_capture: 500 }],
  charge: ['charges.create', { ...pounds, customer: 'cus_1', transfer_data: { destination: 'acct_1' } }],
  transfer: ['transfers.create', { ...pounds, destination: 'acct_1' }],
  'transfer-reversal': ['transfers.createReversal', 'tr_1', { amount: 500 }],
  payout: ['payouts.create', { ...pounds, method: 'instant' }, { stripeAccount: 'acct_1' }],
  'customer-credit': ['customers.createBalanceTransaction', 'cus_1', { ...pounds, amount: -500 }],
  'invoice-pay': ['invoices.pay', 'in_1'],
  'subscription-cancel': [
    'subscriptions.cancel',
    'sub_1',
    { invoice_now: true, cancellation_details: { comment: 'Moved away' }, expand: ['customer'] },
  ],
  'customer-delete': ['customers.del', 'cus_1'],
  'dispute-close': ['disputes.close', 'du_1'],
  webhook: [
    'webhookEndpoints.create',
    { url: 'https://example.com/hook', enabled_events: ['charge.failed', 'payout.paid'] },
  ],
};

export const rest = (name, more) => [name, { owner: 'acme', repo: 'shop', ...more }];
const mutation = (name, input) => [
  'graphql',
  `mutation ($input: ${name[0].toUpperCase()}${name.slice(1)}Input!) { ${name}(input: $input) { clientMutationId } }`,
  { input },
];
const file = { path: '.github/docs/a.md', branch: 'agent/a', message: 'Reword' };

const github = {
  merge: rest('pulls.merge', { pull_number: 7, sha: 'abc', merge_method: 'squash', commit_title: 'Fix' }),
  'merge-branch': rest('repos.merge', { base: 'main', head: 'agent/a' }),
  'pull-request': rest('pulls.create', { head: 'agent/a', base: 'main', title: 'Fix', body: 'Why' }),
  review: rest('pulls.createReview', {
    pull_number: 7,
    event: 'COMMENT',
    comments: [{ path: 'a', line: 1, body: 'Hm' }],
  }),
  issue: rest('issues.create', { title: 'Bug', body: 'How', labels: ['bug'] }),
  comment: rest('issues.createComment', {
    issue_number: 7,
    body: 'Done',
    headers: { 'X-GitHub-Api-Version': '2022-11-28' },
  }),
  'file-write': rest('repos.createOrUpdateFileContents', { ...file, content: 'YQ==' }),
  'file-delete': rest('repos.deleteFile', { ...file, sha: 'abc' }),
  'ref-create': rest('git.createRef', { ref: 'refs/heads/agent/a', sha: 'abc' }),
  'ref-update': rest('git.updateRef', { ref: 'heads/agent/a', sha: 'abc', force: false }),
  'ref-delete': rest('git.deleteRef', { ref: 'heads/agent/a' }),
  release: rest('repos.createRelease', { tag_name: 'v1.0.0', generate_release_notes: true }),
  'workflow-run': rest('actions.createWorkflowDispatch', { workflow_id: 'deploy.yml', ref: 'main' }),
  'repository-update': rest('repos.update', { private: false }),
  'repository-delete': rest('repos.delete'),
  'repository-transfer': rest('repos.transfer', { new_owner: 'other' }),
  'protection-delete': rest('repos.deleteBranchProtection', { branch: 'release/1' }),
  collaborator: rest('repos.addCollaborator', { username: 'ann', permission: 'push' }),
  'deploy-key': rest('repos.createDeployKey', { key: 'ssh-ed25519 AAAA', read_only: true }),
  webhook: rest('repos.createWebhook', { config: { url: 'https://example.com/hook', secret: 's' }, events: ['push'] }),
  'graphql-merge': mutation('mergePullRequest', {
    pullRequestId: 'PR_1',
    expectedHeadOid: 'abc',
    mergeMethod: 'SQUASH',
  }),
  'graphql-auto-merge': mutation('enablePullRequestAutoMerge', { pullRequestId: 'PR_1' }),
  'graphql-merge-queue': mutation('enqueuePullRequest', { pullRequestId: 'PR_1' }),
  'graphql-merge-branch': mutation('mergeBranch', { repositoryId: 'R_1', base: 'main', head: 'agent/a' }),
  'graphql-pull-request': mutation('createPullRequest', {
    repositoryId: 'R_1',
    baseRefName: 'main',
    headRefName: 'agent/a',
    title: 'Fix',
  }),
  'graphql-review': mutation('addPullRequestReview', { pullRequestId: 'PR_1', event: 'APPROVE' }),
  'graphql-issue': mutation('createIssue', { repositoryId: 'R_1', title: 'Bug', labelIds: ['LA_1'] }),
  'graphql-comment': mutation('addComment', { subjectId: 'I_1', body: 'Done', clientMutationId: '1' }),
  'graphql-commit': mutation('createCommitOnBranch', {
    branch: { repositoryNameWithOwner: 'acme/shop', branchName: 'agent/a' },
    expectedHeadOid: 'abc',
    message: { headline: 'Reword' },
    fileChanges: { additions: [{ path: 'a.md', contents: 'YQ==' }] },
  }),
  'graphql-ref-create': mutation('createRef', { repositoryId: 'R_1', name: 'refs/heads/agent/a', oid: 'abc' }),
  'graphql-ref-update': mutation('updateRef', { refId: 'REF_1', oid: 'abc' }),
  'graphql-refs-update': mutation('updateRefs', {
    repositoryId: 'R_1',
    refUpdates: [{ name: 'refs/heads/a', afterOid: 'abc' }],
  }),
  'graphql-ref-delete': mutation('deleteRef', { refId: 'REF_1' }),
};

const message = { channel: 'C1', text: 'Hello', blocks: [{ type: 'divider' }] };

const slack = {
  post: ['chat.postMessage', { ...message, thread_ts: '1.0', unfurl_links: false, token: 'xoxb-2' }],
  'post-ephemeral': ['chat.postEphemeral', { ...message, user: 'U1' }],
  schedule: ['chat.scheduleMessage', { ...message, post_at: 1_900_000_000 }],
  edit: ['chat.update', { ...message, ts: '1.0' }],
  delete: ['chat.delete', { channel: 'C1', ts: '1.0' }],
  react: ['reactions.add', { channel: 'C1', timestamp: '1.0', name: 'eyes' }],
  'file-share': ['files.completeUploadExternal', { files: [{ id: 'F1', title: 'Report' }], channel_id: 'C1' }],
  'file-publish': ['files.sharedPublicURL', { file: 'F1' }],
  'file-delete': ['files.delete', { file: 'F1' }],
  invite: ['conversations.invite', { channel: 'C1', users: 'U1,U2' }],
  'invite-outsider': ['conversations.inviteShared', { channel: 'C1', emails: ['ann@example.org'] }],
  kick: ['conversations.kick', { channel: 'C1', user: 'U1' }],
  archive: ['conversations.archive', { channel: 'C1' }],
};

const phones = { to: '+447700900001', from: '+447700900000' };

const twilio = {
  message: [
    'messages.create',
    { ...phones, body: 'Hello', mediaUrl: ['https://example.com/1', 'https://example.com/2'] },
  ],
  call: [
    'calls.create',
    { ...phones, url: 'https://example.com/call', method: 'GET', statusCallbackEvent: ['ringing', 'answered'] },
  ],
  verification: ['service.verifications.create', { to: phones.to, channel: 'sms' }],
  'number-buy': ['incomingPhoneNumbers.create', { phoneNumber: phones.to, friendlyName: 'Support' }],
  'number-release': ['number.remove'],
  key: ['newKeys.create', { friendlyName: 'Another' }],
};

export const MAIL = {
  from: 'Agent <agent@example.com>',
  to: 'ann@example.com',
  subject: 'Report',
  html: '<p>Done</p>',
};
const tags = [{ name: 'kind', value: 'report' }];

const resend = {
  email: [
    'emails.send',
    { ...MAIL, cc: ['bob@example.com'], replyTo: 'help@example.com', tags },
    { idempotencyKey: '1' },
  ],
  batch: ['batch.send', [MAIL, { ...MAIL, to: ['bob@example.com'], tags }]],
  broadcast: ['broadcasts.create', { segmentId: 's1', from: MAIL.from, subject: 'News', html: '<p>News</p>' }],
  'broadcast-send': ['broadcasts.send', 'b1'],
  key: ['apiKeys.create', { name: 'Another', permission: 'sending_access' }],
  webhook: ['webhooks.create', { endpoint: 'https://example.com/hook', events: ['email.sent'] }],
  'domain-delete': ['domains.remove', 'd1'],
};

const mcp = { 'create-refund': ['callTool', { name: 'create_refund', arguments: { charge: 'ch_1', pence: 500 } }] };

export const ORDINARY_CALLS = { stripe, github, slack, twilio, resend, mcp };
