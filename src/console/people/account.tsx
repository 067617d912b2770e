/** The "Your account" page: your roles, your Slack user, and the form for changing your password. */
import { type ReactNode, useState } from 'react';
import { api, invalid } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Input } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Card, Notice, Page } from '../components/page.js';
import { Untrusted } from '../components/untrusted.js';
import { AuthorityList, RoleBadges } from './authorities.js';
import { SlackLink } from './slack-link.js';
import { TABS } from './words.js';

export function Account(): ReactNode {
  const { session, workspace, can } = useMe();
  return (
    <Page title="Your account" tabs={can('read') || can('people:manage') ? TABS : []}>
      <div className="panes">
        {session.sso ? (
          <Card title="Password" lead="You use single sign-on, so you have no password here." />
        ) : (
          <Password />
        )}
        <Card title={`You in ${workspace.id}`}>
          <dl className="facts">
            {Object.entries({
              Name: <Untrusted text={workspace.name} />,
              'E-mail': <Untrusted text={session.email} />,
              Roles: <RoleBadges ids={workspace.role_ids} />,
              'You may': <AuthorityList of={workspace.authorities} />,
            }).map(([term, value]) => (
              <div key={term}>
                <dt>{term}</dt>
                <dd>{value}</dd>
              </div>
            ))}
          </dl>
        </Card>
        <SlackLink />
      </div>
    </Page>
  );
}

function Password(): ReactNode {
  const { email, needs_password } = useMe().session;
  // This is the form's React key, so each saved change clears the fields.
  const [changes, setChanges] = useState(0);
  const save = useAction(
    (form: FormData) => {
      const password = textIn(form, 'password');
      if (password !== textIn(form, 'again')) throw invalid('again', 'is not the same as the new password');
      return api.put('/v1/session/password', { current_password: textIn(form, 'current_password'), password });
    },
    () => setChanges(changes + 1),
  );
  return (
    <Card title={needs_password ? 'Set a password' : 'Change your password'} lead="It signs you out everywhere else.">
      {save.isSuccess && <Notice tone="good" role="status" title="Your new password is saved" />}
      <Form key={changes} action={save} onSubmit={save.mutate}>
        {/* Tells a password manager which account this is. */}
        <input hidden readOnly autoComplete="username" value={email} />
        {!needs_password && (
          <Input name="current_password" label="Current password" type="password" autoComplete="current-password" />
        )}
        <Input
          name="password"
          label="New password"
          hint="At least 8 characters."
          type="password"
          autoComplete="new-password"
        />
        <Input name="again" label="New password again" type="password" autoComplete="new-password" />
        <div className="row">
          <button className="button primary">Save the password</button>
        </div>
      </Form>
    </Card>
  );
}
