import t from 'tap';
import { signIn } from '../../support/api.js';
import { startCountersign } from '../../support/countersign.js';
import { ADMIN } from '../../support/deployment.js';
import { needsPostgres } from '../../support/postgres.js';
import { startProcess } from '../../support/processes.js';
import { SLACK_VARIABLES, slackWorkspace } from '../../support/slack-app.js';

await t.test(
  'replicas post once, answer once, and update what changed while all were down',
  needsPostgres(),
  async (t) => {
    const countersign = await startCountersign(t, { variables: SLACK_VARIABLES, store: 'postgres' });
    const { slack, w, ask } = await slackWorkspace(t, countersign);
    const env = { ...SLACK_VARIABLES, COUNTERSIGN_DATABASE_URL: countersign.postgres.urlFor() };
    const start = () => startProcess(t, 'control', countersign.files.file, env);
    const second = await start();
    await slack.connected(2);
    const user = await slack.user().linkTo(w.admin);
    const [clicked, left] = await Promise.all([ask(), ask(), ask()]);

    const click = user.clickOn(clicked.message, 'approve');
    await Promise.all(slack.sockets.map((socket, retry_attempt) => slack.deliver({ ...click, retry_attempt }, socket)));
    await clicked.shows(/Approved by/);
    await countersign.stop();
    second.child.kill('SIGTERM');
    t.equal((await second.exited).code, 0);
    await slack.connected(0);
    const answers = [...countersign.logs, ...second.logs()].filter(({ msg }) => msg === 'answered in Slack');
    t.strictSame([answers.length, slack.messages.length, slack.privately], [1, 3, []]);

    await countersign.postgres.connect(t).query('update approvals set expires_at = clock() where id = $1', [left.id]);
    const third = await start();
    await left.shows(/An approval expired/);
    const admin = (await signIn(third.urls.control, ADMIN)).in(w.name);
    await admin.post(`/v1/approvals/${clicked.id}/withdraw`, {});
    await clicked.shows(/ran out or was withdrawn/);
  },
);
