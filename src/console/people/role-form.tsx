/** The pages for adding and editing a role. */
import { type ReactNode, useState } from 'react';
import { useNavigate, useParams } from 'react-router';
import { api, at } from '../api/client.js';
import { useAction, useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Input } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice, Page } from '../components/page.js';
import { Removal } from '../components/removal.js';
import { AuthorityTicks, ForManagers, takingAway } from './authorities.js';
import { HINTS, type Role } from './words.js';

export function NewRole(): ReactNode {
  return (
    <Page title="Add a role" back={['/roles', 'Roles']} narrow>
      <ForManagers>
        <RoleForm />
      </ForManagers>
    </Page>
  );
}

export function EditRole(): ReactNode {
  const path = at`/v1/roles/${useParams().id ?? ''}`;
  const loading = useGet<Role>(path, { fresh: true });
  return (
    <Page title="Edit a role" back={['/roles', 'Roles']} narrow>
      <ForManagers>
        <Loaded from={loading}>
          {(role) =>
            role.built_in ? (
              <Notice tone="neutral">The role {role.id} is built in, and cannot be changed.</Notice>
            ) : (
              <>
                <RoleForm role={role} />
                <Removal
                  name={role.id}
                  path={path}
                  next="/roles"
                  effect="Nobody can be given it afterwards. Take it from everyone first."
                />
              </>
            )
          }
        </Loaded>
      </ForManagers>
    </Page>
  );
}

function RoleForm({ role: latest }: { role?: Role }): ReactNode {
  // The page refetches in the background. Keep the version that filled the form, so that a stale save is refused.
  const [role] = useState(latest);
  const { can } = useMe();
  const navigate = useNavigate();
  const save = useAction(
    (form: FormData) => {
      const authorities = form.getAll('authorities');
      return role
        ? api.put(at`/v1/roles/${role.id}`, { authorities, version: role.version })
        : api.post('/v1/roles', { id: textIn(form, 'id').trim(), authorities });
    },
    () => navigate('/roles'),
  );
  return (
    <Card title={role?.id ?? 'The new role'} lead={role && 'A change applies at once to everyone who holds it.'}>
      <Form
        action={save}
        onSubmit={save.mutate}
        confirm={(form) =>
          role !== undefined && takingAway(`the role ${role.id}`, role.authorities, form.getAll('authorities'))
        }
      >
        {!role && <Input name="id" label="Name" hint="Such as treasury. It cannot be changed." autoComplete="off" />}
        <AuthorityTicks among={HINTS} held={role?.authorities ?? (can('read') ? ['read'] : [])} />
        <div className="row">
          <button className="button primary">Save the role</button>
        </div>
      </Form>
    </Card>
  );
}
