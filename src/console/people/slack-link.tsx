/** The card on the account page in which a person links and unlinks their Slack user. */
import type { ReactNode } from 'react';
import type { slackCodeView, slackLinkView, SlackUser } from '../../control/slack/link-routes.js';
import { api } from '../api/client.js';
import { useAction, useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { Confirm } from '../components/confirm.js';
import { Copy } from '../components/copy.js';
import { Card, Failure, Notice } from '../components/page.js';
import { SteadyButton } from '../components/steady-button.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';

const LINK = '/v1/slack-link';

function User({ of: { user_name, user_id, team_name } }: { of: SlackUser }): ReactNode {
  return (
    <>
      <strong>
        <Untrusted text={`@${user_name}`} />
      </strong>{' '}
      (member ID {user_id}) in <Untrusted text={team_name} />
    </>
  );
}

export function SlackLink(): ReactNode {
  const { session, can } = useMe();
  const { data } = useGet<View<typeof slackLinkView>>(LINK, { live: true });
  const start = useAction(() => api.post<View<typeof slackCodeView>>(`${LINK}/code`, {}));
  if (!data || !(data.linked || (data.available && can('approvals:answer')))) return null;

  const { linked, pending } = data;
  const command = start.data?.expires_at === pending?.expires_at ? start.data?.command : undefined;
  return (
    <Card title="Slack" lead="A linked Slack user approves and declines as you, with your roles.">
      {linked ? (
        <>
          <Notice tone="good" role="status" title="Linked">
            <p>
              <User of={linked} />, since <Time at={linked.linked_at} />.
            </p>
          </Notice>
          <p className="muted">
            {session.sso
              ? 'It counts only while you are signed in here, which lasts twelve hours.'
              : 'Changing your password unlinks it.'}
          </p>
          <div className="row">
            <Confirm label="Unlink" title="Unlink your Slack user?" verb="Unlink it" write={() => api.delete(LINK)}>
              <p>Its clicks will no longer count. The answers that it gave still stand.</p>
            </Confirm>
          </div>
        </>
      ) : pending?.entered_by ? (
        <IsItYou user={pending.entered_by} />
      ) : pending && command ? (
        <Notice role="status" title="Send this command in Slack, then come back here">
          <p className="row secret">
            <code>{command}</code>
            <Copy text={command} label="Copy the command" takesFocus />
          </p>
          <p>
            Give it to nobody else. It expires <Time at={pending.expires_at} />.
          </p>
        </Notice>
      ) : (
        <div className="row">
          <button type="button" className="button primary" onClick={() => start.mutate()}>
            Link Slack
          </button>
        </div>
      )}
      <Failure error={start.error} />
    </Card>
  );
}

function IsItYou({ user }: { user: SlackUser }): ReactNode {
  const { team_id, user_id } = user;
  const reply = useAction((isMe: boolean) => (isMe ? api.put(LINK, { team_id, user_id }) : api.delete(LINK)));
  return (
    <>
      <Notice tone="warning" role="status" title="Is this you?">
        <p>
          <User of={user} /> entered your code. Confirm only if you sent the command yourself.
        </p>
      </Notice>
      <Failure error={reply.error} />
      <div className="row">
        <button type="button" className="button" onClick={() => reply.mutate(false)}>
          No, cancel
        </button>
        <SteadyButton className="button primary" disabled={reply.isPending} onClick={() => reply.mutate(true)}>
          Yes, link this user
        </SteadyButton>
      </div>
    </>
  );
}
