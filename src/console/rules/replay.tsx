/** The card that replays a decision under any version of the rules. */
import type { ReactNode } from 'react';
import { api, at } from '../api/client.js';
import { useAction, useAll } from '../api/hooks.js';
import { Select } from '../components/fields.js';
import { Findings } from '../components/findings.js';
import { Form, textIn } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card } from '../components/page.js';
import { ChangedRules, VerdictChange } from './shift.js';
import type { Bundle, Decision, Replay } from './views.js';

export function ReplayCard({ decision: { id, rules_version } }: { decision: Decision }): ReactNode {
  const bundles = useAll<Bundle>('/v1/rule-bundles');
  const replay = useAction((version: string) =>
    api.post<Replay>(at`/v1/decisions/${id}/replay`, { rules_version: version }),
  );
  if (bundles.data?.length === 0) return null;

  const optionOf = ({ version, active }: Bundle): [string, string] => {
    const notes = [version === rules_version && 'judged this', active && 'in force'].filter(Boolean).join(', ');
    return [version, notes ? `${version} (${notes})` : version];
  };
  return (
    <Card title="Replay" lead="Judge it again under any version. Nothing is stored.">
      <Loaded from={bundles}>
        {(all) => (
          <Form
            savesNothing
            action={replay}
            onEdit={replay.reset}
            onSubmit={(form) => replay.mutate(textIn(form, 'rules_version'))}
          >
            <div className="rule-controls">
              <Select
                name="rules_version"
                label="Version"
                options={all.map(optionOf)}
                defaultValue={rules_version ?? undefined}
              />
              <button className="button">Replay</button>
            </div>
          </Form>
        )}
      </Loaded>
      <div role="status" className="rule-status">
        {replay.data && <Result replay={replay.data} />}
      </div>
    </Card>
  );
}

function Result({ replay }: { replay: Replay }): ReactNode {
  return (
    <div className="rule-result stack">
      <div className="spread">
        <h3>
          {replay.changed ? 'Different' : 'The same'} under version {replay.rules_version}
        </h3>
        <VerdictChange replay={replay} />
      </div>
      {replay.changed && (
        <div>
          <ChangedRules replay={replay} />
        </div>
      )}
      {replay.findings.length > 0 && <Findings findings={replay.findings} />}
    </div>
  );
}
