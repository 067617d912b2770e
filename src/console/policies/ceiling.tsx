/** Shows and edits the ceiling: the highest risk that any policy may approve. */
import type { ReactNode } from 'react';
import type { settingsView } from '../../control/workspace/settings.js';
import { api } from '../api/client.js';
import { useAction, useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { Select } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice } from '../components/page.js';

type Settings = View<typeof settingsView>;

const SETTINGS = '/v1/settings';
const LEVELS = { none: 'Nothing', low: 'Low risk', medium: 'Medium risk or lower', high: 'Any risk' };

export function NoCeiling(): ReactNode {
  const settings = useGet<Settings>(SETTINGS).data;
  if (settings?.auto_approve_max_risk !== 'none') return null;
  return (
    <Notice tone="warning" title="Auto-approval is switched off">
      The ceiling is none, so no policy lets anything out or marks anything in trial.{' '}
      {settings.operator_max_risk === 'none' ? (
        <>
          Ask whoever runs Countersign to set <code>auto_approve_max_risk: low</code> in its configuration file.
        </>
      ) : (
        <>
          This workspace lowered it, and can raise it again under <a href="#ceiling">The ceiling</a>.
        </>
      )}
    </Notice>
  );
}

export function Ceiling(): ReactNode {
  const { canDelegate } = useMe();
  const settings = useGet<Settings>(SETTINGS);
  const save = useAction((level: string) =>
    api.put(SETTINGS, { auto_approve_max_risk: level || null, version: settings.data?.version }),
  );
  return (
    <Card title="The ceiling" lead="The highest risk that any policy may let out.">
      <Loaded from={settings}>
        {({ auto_approve_max_risk: inForce, operator_max_risk: operator, workspace_max_risk: own }) => {
          const levels = Object.entries(LEVELS);
          const allowed = levels.slice(0, levels.findIndex(([level]) => level === operator) + 1);
          return (
            <>
              <p id="ceiling" role="status">
                Policies may let out <strong>{LEVELS[inForce].toLowerCase()}</strong>.{' '}
                {operator === 'high' && inForce === operator
                  ? ''
                  : inForce === operator
                    ? "Only the operator's configuration can allow more."
                    : `The operator allows ${LEVELS[operator].toLowerCase()}.`}
              </p>
              {canDelegate && operator !== 'none' && (
                <Form action={save} onSubmit={(form) => save.mutate(textIn(form, 'auto_approve_max_risk'))}>
                  <Select
                    key={own}
                    name="auto_approve_max_risk"
                    label="In this workspace"
                    defaultValue={own === null ? '' : inForce}
                    options={[['', 'Whatever the operator allows'], ...allowed]}
                  />
                  <div>
                    <button className="button">Save the ceiling</button>
                  </div>
                </Form>
              )}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}
