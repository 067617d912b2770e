/** The policy editor's list of the requests that a policy could leave out. */
import type { ReactNode } from 'react';
import { Group, Tick } from '../components/fields.js';
import { type Editing, exceptionKey, exceptionLabel, exceptionsOffered } from './draft.js';

export function Exceptions({ choices, draft, change }: Editing): ReactNode {
  const { except } = draft;
  const offered = exceptionsOffered(choices, draft);
  // One that was saved stays in the list even if no agent has it today, since it would apply again if one did.
  const others = except
    .filter((each) => !offered.some(({ exception }) => exceptionKey(exception) === exceptionKey(each)))
    .map((exception) => ({ exception, label: exceptionLabel(choices, draft, exception) }));
  const all = [...offered, ...others];
  if (all.length < 2 && except.length === 0) return null;
  return (
    <Group name="except" label="Except" hint="This policy will not approve what you tick.">
      <div className="policy-exceptions">
        {all.map(({ exception, label }) => {
          const rest = except.filter((each) => exceptionKey(each) !== exceptionKey(exception));
          return (
            <Tick
              key={exceptionKey(exception)}
              label={label}
              checked={rest.length < except.length}
              onChange={({ target }) => change({ except: target.checked ? [...rest, exception] : rest })}
            />
          );
        })}
      </div>
    </Group>
  );
}
