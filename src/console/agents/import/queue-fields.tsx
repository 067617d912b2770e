/** The gate form's controls for what the queue shows of a request: which fields, under what labels, and the payee. */
import type { ReactNode } from 'react';
import { Group, Input, Tick } from '../../components/fields.js';
import { Untrusted } from '../../components/untrusted.js';
import { labelName, payeeOf } from './approval.js';
import type { Approval } from './draft.js';

export function QueueFields({ approval, binds }: { approval: Approval; binds: string[] }): ReactNode {
  if (binds.length === 0) return null;
  const labels = new Map(Object.entries(approval.show ?? {}));
  const payee = payeeOf(approval);
  return (
    <>
      <Group
        name="labels"
        label="What an approver sees first (optional)"
        hint="The queue shows the fields that have a label. If none has one, it shows them all."
      >
        <div className="columns">
          {binds.map((field) => (
            <Input
              key={field}
              name={labelName(field)}
              label={
                <>
                  Label for <Untrusted text={field} />
                </>
              }
              defaultValue={labels.get(field)}
            />
          ))}
        </div>
      </Group>
      <Group
        name="payee"
        label="Who is paid or written to (optional)"
        hint={`The queue always shows these.${approval.payee?.length === 0 ? '' : ' If none is ticked, they are guessed from names such as “customer” and “to”.'}`}
      >
        {binds.map((field) => (
          <Tick
            key={field}
            name="payee"
            value={field}
            label={<Untrusted text={field} />}
            defaultChecked={payee.includes(field)}
          />
        ))}
      </Group>
    </>
  );
}
