/** The card for viewing and editing the bands that turn an amount into a risk level. */
import { type ReactNode, useState } from 'react';
import type { bandsView } from '../../control/bands/view.js';
import { api, at, withQuery } from '../api/client.js';
import { useAction, useGet } from '../api/hooks.js';
import type { View } from '../api/wire.js';
import { Badge, RISKS } from '../components/badge.js';
import { Confirm, type Wording } from '../components/confirm.js';
import { Input } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Empty } from '../components/page.js';
import { readEach } from '../components/reading.js';
import { Term } from '../components/term.js';
import { toMinor, toWhole } from '../components/whole-units.js';
import { inWords } from '../components/wording.js';
import { type OnSaved, SettingRow } from './setting.js';
import { peopleFor, ROUTES, type Routing } from './words.js';

type AllBands = View<typeof bandsView>;
type Operation = AllBands['operations'][number];
type Level = 'low' | 'medium';

const BANDS = '/v1/approval-bands';
const LEVELS_UNDER: Record<Operation['risk'], Level[]> = { low: [], medium: ['low'], high: ['low', 'medium'] };
const SOURCES = {
  skill: 'The defaults for this service.',
  currency: 'Set for the whole currency.',
  operation: 'Set for this operation.',
};
const MAY_WAIT = 'But a change that affects a risk which needs several people may first wait for another person.';
const LAPSED = 'Set for an earlier service of this name, so the setting counts only where it is stricter.';

export function Bands(): ReactNode {
  return (
    <Card
      title="Risk by amount"
      lead={
        <>
          These <Term of="band">bands</Term> set the <Term of="risk" /> of each <Term of="operation" /> that moves
          money. An amount exactly between two bands takes the higher risk.
        </>
      }
    >
      <Loaded from={useGet<AllBands>(BANDS)}>
        {({ operations, currencies, items }) =>
          operations.length + items.length === 0 ? (
            <Empty title="No operation moves money">
              They appear here once an agent can make a request that has an amount.
            </Empty>
          ) : (
            <ul className="ruled">
              {operations.map((operation) => (
                <OperationBands key={operation.gate_key} operation={operation} />
              ))}
              {currencies.map(({ currency, minor_units, setting }) => (
                <Setting
                  key={currency}
                  name={`Everything in ${currency}`}
                  about={setting ? `${edgesOf(setting.bands_money)}, unless an operation has its own.` : 'Not set.'}
                  id={setting?.id ?? null}
                  version={setting?.version ?? null}
                  form={{
                    target: { currency },
                    currency,
                    minor_units,
                    levels: LEVELS_UNDER.high,
                    start: setting?.bands_money ?? {},
                  }}
                />
              ))}
              {items
                .filter(({ reached, currency }) => !reached && currency === null)
                .map(({ id, version, requires, skill_id, bands_money }) => (
                  <Setting
                    key={id}
                    id={id}
                    version={version}
                    name={`${inWords(requires ?? '')} in ${skill_id}`}
                    about={`${edgesOf(bands_money)}. No agent has this operation now.`}
                  />
                ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}

function edgesOf(bands: Operation['effective']): string {
  const edges = LEVELS_UNDER.high.flatMap((level) =>
    bands[level] ? `${RISKS[level][1]} under ${bands[level].display}` : [],
  );
  return edges.join(' · ') || 'No bands';
}

function rangeInWords({ from, under }: Operation['ranges'][number]): string {
  if (from.amount === 0) return under ? `under ${under.display}` : 'any amount';
  return under ? `${from.display} to under ${under.display}` : `${from.display} and over`;
}

function OperationBands({ operation }: { operation: Operation }): ReactNode {
  const { skill_id, requires, matches, currency, minor_units, risk, ranges, floor, effective } = operation;
  const levels = LEVELS_UNDER[risk];
  const floors = Object.entries(floor).map(
    ([level, { display }]) => `${display} and over is ${level === 'high' ? '' : 'at least '}${level} risk`,
  );
  return (
    <Setting
      name={operation.name}
      about={operation.setting_lapsed ? LAPSED : SOURCES[operation.source]}
      id={operation.setting_id}
      version={operation.setting_version}
      form={
        levels.length > 0
          ? { target: { skill_id, requires, matches }, currency, minor_units, levels, start: effective }
          : undefined
      }
    >
      <ol className="policy-ranges">
        {ranges.map((range) => (
          <li key={range.risk} className={RISKS[range.risk][0]}>
            <strong>{RISKS[range.risk][1]}</strong> {rangeInWords(range)}
          </li>
        ))}
      </ol>
      {floors.length > 0 && (
        <p className="muted small">
          {operation.held_at_floor && <Badge tone="warning">Lower than was set</Badge>} A fixed rule for this service
          says that {floors.join(', and ')}, whatever the bands say.
        </p>
      )}
    </Setting>
  );
}

interface Editable {
  /** The fields that identify the setting to the API. */
  target: object;
  currency: string;
  minor_units: number;
  levels: Level[];
  start: Operation['effective'];
}

interface SettingProps {
  name: string;
  about: string;
  /** The id of the workspace's own setting, if there is one. */
  id: string | null;
  version: string | null;
  form?: Editable | undefined;
  children?: ReactNode;
}

function Setting({ name, about, id, version, form, children }: SettingProps): ReactNode {
  const bandsForm = (onSaved: OnSaved): ReactNode => <BandsForm {...{ name, id, version, form, onSaved }} />;
  return (
    <SettingRow {...{ name, about }} subject={`the bands for ${name}`} form={(form ?? id) ? bandsForm : undefined}>
      {children}
    </SettingRow>
  );
}

function bandsIn(typed: FormData, { levels, minor_units, currency }: Editable): Partial<Record<Level, number>> {
  const given = levels.filter((level) => textIn(typed, `bands.${level}`).trim() !== '');
  return Object.fromEntries(
    readEach(given, (level) => [
      level,
      toMinor(`bands.${level}`, textIn(typed, `bands.${level}`), minor_units, currency),
    ]),
  );
}

/** A higher band makes more requests count as less risky. A form that is invalid goes straight to its errors. */
function beforeRaising(name: string, typed: FormData, form: Editable, caveat: string): Wording | false {
  let bands;
  try {
    bands = bandsIn(typed, form);
  } catch {
    return false;
  }
  const raised = form.levels.filter((level) => (bands[level] ?? 0) > (form.start[level]?.amount ?? 0));
  const changes = raised.map(
    (level) => `under ${toWhole(bands[level]!, form.minor_units)} ${form.currency} will be ${level} risk`,
  );
  return (
    raised.length > 0 && {
      title: 'Count more as lower risk?',
      verb: 'Change the bands',
      tone: 'primary',
      children: (
        <p>
          {name}: an amount {changes.join(', and otherwise one ')}. Policies that go by risk may approve more at once.{' '}
          {caveat}
        </p>
      ),
    }
  );
}

function BandsForm({
  name,
  form,
  onSaved,
  ...latest
}: Pick<SettingProps, 'name' | 'id' | 'version' | 'form'> & { onSaved: OnSaved }): ReactNode {
  // The page refetches in the background. Keep the version that filled the form, so that a stale save is refused.
  const [{ id, version }] = useState(latest);
  const routes = Object.values(useGet<Routing>(ROUTES).data ?? {});
  const caveat = routes.some((route) => peopleFor(route) > 1) ? MAY_WAIT : '';
  const save = useAction(
    (typed: FormData) => api.put<object>(BANDS, { ...form!.target, bands: bandsIn(typed, form!), version }),
    onSaved,
  );
  return (
    <Form
      action={save}
      confirm={(typed) => beforeRaising(name, typed, form!, caveat)}
      onSubmit={save.mutate}
      className="stack policy-inset"
    >
      <div className="columns">
        {form?.levels.map((level) => (
          <Input
            key={level}
            name={`bands.${level}`}
            label={`${RISKS[level][1]} risk under (${form.currency})`}
            hint="Leave it empty for no such band."
            inputMode="decimal"
            defaultValue={form.start[level] && toWhole(form.start[level].amount, form.minor_units)}
          />
        ))}
      </div>
      <div className="row">
        {form && <button className="button primary">Save the bands</button>}
        {id && (
          <Confirm
            label="Remove this setting"
            className="button"
            title="Remove this setting?"
            verb="Remove it"
            write={() => api.delete<object>(withQuery(at`/v1/approval-bands/${id}`, { version }))}
            onDone={onSaved}
          >
            <p>
              {name}: the bands that this setting replaced apply again at once. If they are higher, policies that go by
              risk will approve more. {caveat}
            </p>
          </Confirm>
        )}
        <span className="muted small">Bands count at once, for every policy. {caveat}</span>
      </div>
    </Form>
  );
}
