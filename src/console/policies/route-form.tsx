/** The form that changes one risk's route. */
import { type ReactNode, useState } from 'react';
import type { Risk } from '../../engine/risk.js';
import { api, invalid } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import type { Wording } from '../components/confirm.js';
import { Group, Input, type Option, Select, Tick } from '../components/fields.js';
import { Form } from '../components/form.js';
import { Notice } from '../components/page.js';
import { capitalised } from '../components/wording.js';
import type { OnSaved } from './setting.js';
import { type Choices, peopleFor, type Route, ROUTES } from './words.js';

type Written = Pick<Route, 'role_ids' | 'approvers' | 'exclude_requester' | 'escalate_after_seconds' | 'escalate_to'>;
type Needs = Pick<Route, 'approvers' | 'exclude_requester' | 'escalate_to'>;

const UNITS = { hours: 3600, minutes: 60, seconds: 1 };
type Unit = keyof typeof UNITS;

const DAY_SECONDS = 86_400;
const COUNTS = Array.from({ length: 10 }, (_, index): Option => [String(index + 1), String(index + 1)]);

interface Draft extends Omit<Written, 'escalate_after_seconds'> {
  escalates: boolean;
  after: string;
  unit: Unit;
}

function draftOf({
  role_ids,
  approvers,
  exclude_requester,
  escalate_after_seconds: seconds,
  escalate_to,
}: Route): Draft {
  const unit =
    seconds === null ? 'minutes' : (Object.keys(UNITS) as Unit[]).find((each) => seconds % UNITS[each] === 0)!;
  const after = seconds === null ? '' : String(seconds / UNITS[unit]);
  return { role_ids, approvers, exclude_requester, escalate_to, escalates: seconds !== null, after, unit };
}

function writtenFrom({ escalates, after, unit, ...rest }: Draft): Written {
  if (!escalates) return { ...rest, escalate_after_seconds: null, escalate_to: [] };
  const seconds = /^\d+(\.\d+)?$/.test(after.trim()) ? Math.round(Number(after) * UNITS[unit]) : 0;
  if (seconds < 1) throw invalid('escalate_after_seconds', 'must be a number above zero, such as 30');
  if (seconds >= DAY_SECONDS)
    throw invalid('escalate_after_seconds', 'must be under 24 hours, because an approval expires after a day');
  if (rest.escalate_to.length === 0) throw invalid('escalate_to', 'tick at least one role');
  return { ...rest, escalate_after_seconds: seconds };
}

/** If nobody holds one of these roles, every approver is asked. */
function peopleIn({ approvers }: Choices, roleIds: string[]): number {
  const holders = approvers.filter(({ role_ids }) => role_ids.some((id) => roleIds.includes(id)));
  return (holders.length > 0 ? holders : approvers).reduce((sum, { people }) => sum + people, 0);
}

/** Warns if `people` cannot satisfy the route, at all or once one of them is the requester. */
export function TooFew({ route, people }: { route: Needs; people: number }): ReactNode {
  const { approvers, exclude_requester, escalate_to } = route;
  if (people >= approvers + Number(exclude_requester)) return null;
  return (
    <Notice tone="warning" title="Too few people">
      It needs {approvers}
      {exclude_requester && ' besides the requester'}, and only {people} can answer.{' '}
      {people < approvers ? 'No request can' : 'A request from one of them cannot'} be approved until{' '}
      {escalate_to.length > 0 && 'it escalates to enough people, or '}more people are given a role that is asked.
    </Notice>
  );
}

/** The ways in which a change lets more through. An empty list of roles means every approver. */
function wideningsOf(from: Route, to: Written): string[] {
  const added = (field: 'role_ids' | 'escalate_to'): string =>
    to[field].filter((id) => !from[field].includes(id)).join(' or ');
  const isSooner = (to.escalate_after_seconds ?? Infinity) < (from.escalate_after_seconds ?? 0);
  return [
    from.role_ids.length > 0 && to.role_ids.length === 0 && 'Every approver will be able to approve.',
    from.role_ids.length > 0 && added('role_ids') && `People in ${added('role_ids')} will be able to approve.`,
    added('escalate_to') && `After the wait, people in ${added('escalate_to')} will be able to approve.`,
    isSooner && 'Requests will escalate sooner.',
    to.approvers < from.approvers && `It will take ${to.approvers} to approve, and not ${from.approvers}.`,
    from.exclude_requester && !to.exclude_requester && 'The requester will be able to approve.',
  ].flatMap((sentence) => sentence || []);
}

/** A form that is invalid goes straight to its errors. */
function beforeSaving(risk: Risk, from: Route, draft: Draft, people: number): Wording | false {
  let to;
  try {
    to = writtenFrom(draft);
  } catch {
    return false;
  }
  const widenings = wideningsOf(from, to);
  const [now, then] = [peopleFor(from), peopleFor(to)];
  if (widenings.length === 0 && now === 1 && then === 1) return false;
  return {
    title: now > 1 ? `Propose this route for ${risk} risk?` : `Change who answers ${risk} risk?`,
    verb: now > 1 ? 'Propose the change' : 'Change the route',
    tone: 'primary',
    children: (
      <>
        {now > 1 && <p>This route needs more than one person, so nothing changes until someone else confirms it.</p>}
        {widenings.length > 0 && <p>{widenings.join(' ')} This includes requests that are already waiting.</p>}
        {then > 1 && (
          <p>
            <strong>Changing this route again will take {then} people.</strong> You will not be able to undo it alone.
          </p>
        )}
        {then > now && (
          <p>
            Any policy that reaches {risk} risk stops until {then} people have confirmed it. Approvals of further
            requests that fewer people gave will end.
          </p>
        )}
        <TooFew route={to} people={people} />
      </>
    ),
  };
}

interface RouteFormProps {
  risk: Risk;
  route: Route;
  choices: Choices;
  onSaved: OnSaved;
}

export function RouteForm({ risk, route, choices, onSaved }: RouteFormProps): ReactNode {
  // The page refetches in the background. Keep the version that filled the form, so that a stale save is refused.
  const [before] = useState(route);
  const [draft, setDraft] = useState(() => draftOf(before));
  const change = (changes: Partial<Draft>): void => setDraft({ ...draft, ...changes });
  const save = useAction(
    () => api.put<object>(`${ROUTES}/${risk}`, { ...writtenFrom(draft), version: before.version }),
    onSaved,
  );
  const people = peopleIn(choices, draft.role_ids);
  const roles = (field: 'role_ids' | 'escalate_to'): ReactNode =>
    [...new Set([...choices.approver_role_ids, ...before[field]])].map((id) => (
      <Tick
        key={id}
        label={id}
        checked={draft[field].includes(id)}
        onChange={({ target }) =>
          change({ [field]: target.checked ? [...draft[field], id] : draft[field].filter((each) => each !== id) })
        }
      />
    ));
  // Seconds are offered only to keep a wait that was set through the API.
  const units = ['minutes', 'hours', ...(draftOf(before).unit === 'seconds' ? ['seconds'] : [])];
  return (
    <Form
      action={save}
      confirm={() => beforeSaving(risk, before, draft, people)}
      onSubmit={() => save.mutate()}
      className="stack policy-inset"
    >
      <Group name="role_ids" label="Ask these roles" hint="With none ticked, every approver is asked.">
        {roles('role_ids')}
      </Group>
      <Select
        name="approvers"
        label="People who must say yes"
        hint={`${people} can answer now.`}
        options={COUNTS}
        value={draft.approvers}
        onChange={({ target }) => change({ approvers: Number(target.value) })}
      />
      <Tick
        label="The requester may not approve"
        hint="If the requester is not known, at least two people must say yes."
        checked={draft.exclude_requester}
        onChange={({ target }) => change({ exclude_requester: target.checked })}
      />
      <Tick
        label="Escalate a request that is still waiting"
        checked={draft.escalates}
        onChange={({ target }) => change({ escalates: target.checked })}
      />
      {draft.escalates && (
        <>
          <div className="columns">
            <Input
              name="escalate_after_seconds"
              label="Escalate after"
              inputMode="decimal"
              autoComplete="off"
              value={draft.after}
              onChange={({ target }) => change({ after: target.value })}
            />
            <Select
              name="unit"
              label="Unit"
              options={units.map((unit) => [unit, capitalised(unit)])}
              value={draft.unit}
              onChange={({ target }) => change({ unit: target.value as Unit })}
            />
          </div>
          <Group name="escalate_to" label="Then also ask">
            {roles('escalate_to')}
          </Group>
        </>
      )}
      <div>
        <button className="button primary">{peopleFor(before) > 1 ? 'Propose the route' : 'Save the route'}</button>
      </div>
    </Form>
  );
}
