/** Shows and edits the ceiling: the highest risk that any policy may approve. */
import type { ReactNode } from 'react';
import type { settingsView } from '../../control/workspace/settings.js';
import { api } from '../api/client.js';
import { useAction, useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import type { Wording } from '../components/confirm.js';
import { Select } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice } from '../components/page.js';
import { Term } from '../components/term.js';

type Settings = View<typeof settingsView>;

const SETTINGS = '/v1/settings';
const LEVELS = { none: 'Nothing', low: 'Low risk', medium: 'Medium risk or lower', high: 'Any risk' };

type Level = keyof typeof LEVELS;

function beforeRaising(from: Level, to: Level): Wording | false {
  const order = Object.keys(LEVELS);
  const change = `Policies will be able to approve ${LEVELS[to].toLowerCase()}, where today they may approve ${LEVELS[from].toLowerCase()}.`;
  return (
    order.indexOf(to) > order.indexOf(from) && {
      title: 'Let policies approve more?',
      verb: 'Allow it',
      tone: 'primary',
      children: <p>{change} This applies at once to every policy that is on.</p>,
    }
  );
}

export function NoCeiling(): ReactNode {
  const settings = useGet<Settings>(SETTINGS).data;
  if (settings?.auto_approve_max_risk !== 'none') return null;
  return (
    <Notice tone="warning" title="Auto-approval is switched off">
      No policy approves anything, and trials gather no results.{' '}
      {settings.operator_max_risk === 'none' ? (
        'Ask whoever runs Countersign to allow policies in its configuration.'
      ) : (
        <>
          This workspace switched it off, and can <a href="/policies#ceiling">allow it again</a>.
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
    <Card
      title="The most that policies may approve"
      lead={
        <>
          This <Term of="ceiling" /> applies to every policy, whatever the policy says.
        </>
      }
    >
      <Loaded from={settings}>
        {({ auto_approve_max_risk: inForce, operator_max_risk: operator, workspace_max_risk: own }) => {
          const levels = Object.entries(LEVELS);
          const allowed = levels.slice(0, levels.findIndex(([level]) => level === operator) + 1);
          return (
            <>
              <p id="ceiling" role="status">
                Policies may approve <strong>{LEVELS[inForce].toLowerCase()}</strong>.{' '}
                {operator === 'high' && inForce === operator
                  ? ''
                  : inForce === operator
                    ? 'Only whoever runs Countersign can allow more.'
                    : `Whoever runs Countersign allows ${LEVELS[operator].toLowerCase()}.`}
              </p>
              {canDelegate && operator !== 'none' && (
                <Form
                  action={save}
                  confirm={(form) =>
                    beforeRaising(inForce, (textIn(form, 'auto_approve_max_risk') || operator) as Level)
                  }
                  onSubmit={(form) => save.mutate(textIn(form, 'auto_approve_max_risk'))}
                >
                  <Select
                    key={own}
                    name="auto_approve_max_risk"
                    label="In this workspace"
                    defaultValue={own === null ? '' : inForce}
                    options={[['', 'As much as is allowed'], ...allowed]}
                  />
                  <div>
                    <button className="button">Save the limit</button>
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
