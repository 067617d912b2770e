/** The card for choosing which roles are asked to approve high-risk requests. */
import type { ReactNode } from 'react';
import type { routingView } from '../../control/approvals/approval-routes.js';
import { api } from '../api/client.js';
import { useAction, useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import type { Wording } from '../components/confirm.js';
import { Group, Tick } from '../components/fields.js';
import { Form } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice } from '../components/page.js';
import type { Choices } from './words.js';

/** An empty list means every approver. */
function beforeWidening(from: string[], to: string[]): Wording | false {
  const added = to.filter((id) => !from.includes(id));
  const who = to.length === 0 ? 'Every approver' : `People in ${added.join(' or ')}`;
  return (
    from.length > 0 &&
    (to.length === 0 || added.length > 0) && {
      title: 'Let more people approve high risk?',
      verb: 'Allow it',
      tone: 'primary',
      children: <p>{who} will be able to approve high-risk requests, including those that are waiting now.</p>,
    }
  );
}

export function HighRisk({ choices }: { choices: Choices }): ReactNode {
  const { canDelegate } = useMe();
  const routing = useGet<View<typeof routingView>>('/v1/approval-routes');
  const save = useAction((form: FormData) =>
    api.put('/v1/approval-routes/high', { role_ids: form.getAll('role_ids'), version: routing.data?.high.version }),
  );
  return (
    <Card title="Who is asked about high risk" lead="Low and medium risk go to every approver.">
      <Loaded from={routing}>
        {({ high: { role_ids: named, asked_role_ids: asked } }) => (
          <>
            <p role="status">
              High risk goes to <strong>{asked.join(', ')}</strong>.
            </p>
            {named.length > 0 && !named.some((id) => asked.includes(id)) && (
              <Notice tone="warning">Nobody in {named.join(' or ')} can answer, so every approver is asked.</Notice>
            )}
            {canDelegate && (
              <Form
                key={named.join()}
                action={save}
                confirm={(form) => beforeWidening(named, form.getAll('role_ids') as string[])}
                onSubmit={save.mutate}
              >
                <Group name="role_ids" label="Only these roles" hint="With none ticked, every approver is asked.">
                  {choices.approver_role_ids.map((id) => (
                    <Tick key={id} name="role_ids" value={id} label={id} defaultChecked={named.includes(id)} />
                  ))}
                </Group>
                <div>
                  <button className="button">Save the roles</button>
                </div>
              </Form>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}
