/** Says what gating an operation or allowing a host will do. It then makes the change, or gives the text to paste. */
import { type ReactNode, useState } from 'react';
import type { planView } from '../../../control/activity/plan.js';
import type { gatePlanView } from '../../../control/activity/routes.js';
import { api, withQuery } from '../../api/client.js';
import { useGet } from '../../api/hooks.js';
import type { View } from '../../api/wire.js';
import { Confirmation } from '../../components/confirm.js';
import { Copy } from '../../components/copy.js';
import { Dialog } from '../../components/dialog.js';
import { Group, Tick } from '../../components/fields.js';
import { Loaded } from '../../components/loaded.js';
import { Untrusted } from '../../components/untrusted.js';
import type { Line } from './words.js';

type Plan = View<typeof planView> & Partial<View<typeof gatePlanView>>;
type Others = NonNullable<Plan['others']>;

const OTHERS: [Others, string][] = [
  ['ask', 'Ask a person about them too'],
  ['allow', 'Let them pass, as they do now'],
];

export function ChangeDialog(props: { line: Line; onClose: () => void; onDone: () => void }): ReactNode {
  const { line, onClose, onDone } = props;
  const { agent_id, host, method, path } = line;
  const [others, setOthers] = useState<Others>('ask');
  const isGate = line.offer === 'gate';
  const route = isGate ? '/v1/activity/gate' : '/v1/activity/allow-host';
  const wanted = isGate ? { agent_id, host, method, path } : { agent_id, host };
  // Both plans are fetched at once, so that the dialog changes in place when the person chooses.
  const plans = {
    ask: useGet<Plan>(withQuery(route, wanted), { fresh: true }),
    allow: useGet<Plan>(isGate ? withQuery(route, { ...wanted, others: 'allow' }) : null, { fresh: true }),
  };
  const plan = plans[others].data;
  const title = isGate ? 'Gate this operation' : 'Allow this host';

  const body = (
    <>
      {plans.ask.data?.others && plans.allow.data && (
        <Group name="others" label="Its other writes to this host">
          {OTHERS.map(([value, label]) => (
            <Tick
              key={value}
              type="radio"
              name="others"
              label={label}
              checked={others === value}
              onChange={() => setOthers(value)}
            />
          ))}
        </Group>
      )}
      <Loaded from={plans[others]}>{(loaded) => <Effects plan={loaded} />}</Loaded>
    </>
  );
  if (plan?.paste === null) {
    const write = (): Promise<unknown> =>
      api.post(route, { ...wanted, ...(isGate && { others }), version: plan.version });
    const verb = isGate ? 'Add the gate' : 'Allow the host';
    return (
      <Confirmation title={`${title}?`} verb={verb} tone="primary" {...{ write, onClose, onDone }}>
        {body}
      </Confirmation>
    );
  }
  if (!plan && !plans[others].error) return null;
  return (
    <Dialog title={title} onCancel={onClose}>
      <div className="stack">{body}</div>
      <div className="row">
        <button type="button" className="button" onClick={onClose}>
          Close
        </button>
      </div>
    </Dialog>
  );
}

function Effects({ plan: { effects, paste } }: { plan: Plan }): ReactNode {
  return (
    <>
      <ul className="effects">
        {effects.map((effect) => (
          <li key={effect}>
            <Untrusted text={effect} />
          </li>
        ))}
      </ul>
      {paste && (
        <>
          <p>This agent is declared in the configuration files, so the change is made there.</p>
          {paste.map(({ file, key, content }) => (
            <div key={file ?? key} className="stack tight">
              <p>
                {file ? 'In the skills folder, save this as ' : 'In the configuration file, add or replace '}
                <code>
                  <Untrusted text={file ?? key ?? ''} />
                </code>
              </p>
              <pre>{content}</pre>
              <div className="row">
                <Copy key={content} text={content} label={`Copy ${file?.split('/').at(-1) ?? 'the line'}`} />
              </div>
            </div>
          ))}
          <p>
            Then run <code>countersign check</code> and <code>countersign reload</code>.
          </p>
        </>
      )}
    </>
  );
}
