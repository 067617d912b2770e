/** The page for inviting a person to the workspace. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api } from '../api/client.js';
import { useAction, useAll } from '../api/hooks.js';
import { Input } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Page } from '../components/page.js';
import { Secret } from '../components/secret.js';
import { ForManagers, RoleTicks } from './authorities.js';
import type { Member, Role } from './words.js';

export type Invited = Member & { invitation_url: string };

export function Invite(): ReactNode {
  const roles = useAll<Role>('/v1/roles');
  const invite = useAction((form: FormData) =>
    api.post<Invited>('/v1/people', {
      name: textIn(form, 'name'),
      email: textIn(form, 'email'),
      role_ids: form.getAll('role_ids'),
    }),
  );
  return (
    <Page title="Invite someone" back={['/people', 'People']} narrow>
      <ForManagers>
        {invite.data ? (
          <Card title="The invitation is ready">
            <InvitationLink to={invite.data} />
            <div className="row">
              <Link className="button primary" to="/people">
                Done
              </Link>
              <button type="button" className="button" onClick={invite.reset}>
                Invite someone else
              </button>
            </div>
          </Card>
        ) : (
          <Card title="The invitation" lead="You get a link to pass on. They have no access until they accept.">
            <Loaded from={roles}>
              {(all) => (
                <Form action={invite} onSubmit={invite.mutate}>
                  <Input name="name" label="Name" hint="It stands beside each of their answers." autoComplete="off" />
                  <Input name="email" label="E-mail address" type="email" autoComplete="off" />
                  <RoleTicks roles={all} />
                  <div className="row">
                    <button className="button primary">Make the invitation</button>
                  </div>
                </Form>
              )}
            </Loaded>
          </Card>
        )}
      </ForManagers>
    </Page>
  );
}

export function InvitationLink({ to: { email, invitation_url } }: { to: Invited }): ReactNode {
  return (
    <Secret kind="link" value={invitation_url}>
      Send it to {email} and nobody else: Countersign sends no e-mail. It works once, within a week.
    </Secret>
  );
}
