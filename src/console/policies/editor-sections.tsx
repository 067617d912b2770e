/** The policy editor's sections for what a policy covers and for its caps. */
import type { ComponentProps, ReactNode } from 'react';
import { Group, Input, optionsWith, Select, Tick } from '../components/fields.js';
import { Card } from '../components/page.js';
import { Term } from '../components/term.js';
import {
  type Draft,
  type Editing,
  fieldsOf,
  availableGates,
  limitField,
  operationTitle,
  selectedGates,
} from './draft.js';
import { Exceptions } from './exceptions.js';
import { agentOptions, type Gate } from './words.js';

const RISKS = [
  ['low', 'Low risk'],
  ['medium', 'Medium risk or lower'],
  ['high', 'Any risk'],
] as const;

const keyOf = ({ skill_id, requires, matches }: Gate | Draft): string =>
  matches ? `${skill_id} ${requires} ${matches}` : '';

function operationOptions(gates: Gate[]): [string, string][] {
  return [...new Map(gates.map((gate) => [keyOf(gate), `${gate.name} (${operationTitle(gates, gate)})`]))];
}

export function Scope({ choices, draft, change, isNew }: Editing & { isNew: boolean }): ReactNode {
  const { selector, effect, agent_id, requires, max_risk } = draft;
  const gates = availableGates(choices, draft);
  const effectChoice = (value: Draft['effect'], label: string, hint?: string): ReactNode => (
    <Tick
      type="radio"
      name="effect"
      {...{ label, hint }}
      checked={effect === value}
      onChange={() => change({ effect: value })}
    />
  );
  return (
    <Card
      title="Which requests"
      lead={
        <>
          Choose a kind, such as refunds, or one <Term of="operation" />, or a level of <Term of="risk" />.
        </>
      }
    >
      {isNew && (
        <Group name="effect" label="These requests">
          {effectChoice('include', 'May go out without a person')}
          {effectChoice('exclude', 'Always ask a person', 'This is an exclusion, which wins over every policy.')}
        </Group>
      )}
      <div className="columns">
        <Select
          name="selector"
          label="Choose them by"
          value={selector}
          options={[
            ['act', 'Kind of request'],
            ['operation', 'One operation'],
            ['risk', 'Risk alone'],
          ]}
          onChange={({ target }) => change({ selector: target.value as Draft['selector'] })}
        />
        {selector === 'act' && (
          <Select
            name="requires"
            label="Kind"
            value={requires}
            options={optionsWith(
              requires,
              gates.map((gate) => [gate.requires, gate.name]),
            )}
            onChange={({ target }) => change({ requires: target.value, skill_id: '', matches: '', except: [] })}
          />
        )}
        {selector === 'operation' && (
          <Select
            name="matches"
            label="Operation"
            value={keyOf(draft)}
            options={optionsWith(keyOf(draft), operationOptions(gates), 'One that is no longer available')}
            onChange={({ target }) => {
              const gate = gates.find((each) => keyOf(each) === target.value)!;
              change({ skill_id: gate.skill_id ?? '', requires: gate.requires, matches: gate.matches });
            }}
          />
        )}
        <Select
          name="agent_id"
          label="Agent"
          value={agent_id}
          options={agentOptions(choices, agent_id)}
          onChange={({ target }) => change({ agent_id: target.value })}
        />
        {(effect === 'include' || selector === 'risk') && (
          <Select
            name="max_risk"
            label="Highest risk"
            value={max_risk}
            options={selector === 'risk' ? optionsWith(max_risk, [...RISKS]) : [['', 'Any allowed'], ...RISKS]}
            onChange={({ target }) => change({ max_risk: target.value })}
          />
        )}
        {effect === 'include' && selector !== 'risk' && <Limits {...{ choices, draft, change }} />}
      </div>
      {effect === 'include' && selector !== 'operation' && <Exceptions {...{ choices, draft, change }} />}
    </Card>
  );
}

function Limits({ choices, draft, change }: Editing): ReactNode {
  const { limits } = draft;
  const offered = selectedGates(choices, draft).flatMap(({ amount, risk }) =>
    amount && risk !== 'low' ? amount.currency : [],
  );
  return [...new Set([...offered, ...Object.keys(limits)])]
    .toSorted()
    .map((currency) => (
      <Input
        key={currency}
        name={limitField(draft, currency)}
        label={`Each one under (${currency})`}
        hint="If empty, its risk decides."
        inputMode="decimal"
        autoComplete="off"
        value={limits[currency] ?? ''}
        onChange={({ target }) => change({ limits: { ...limits, [currency]: target.value } })}
      />
    ));
}

export function PerTurn(props: Pick<ComponentProps<'input'>, 'value' | 'onChange'>): ReactNode {
  const hint = (
    <>
      Optional. If the agent never stops, a run, or <Term of="turn" />, is usually an hour.
    </>
  );
  return (
    <Input name="per_turn" label="Requests in one run" inputMode="numeric" autoComplete="off" hint={hint} {...props} />
  );
}

export function Caps({ choices, draft, change }: Editing): ReactNode {
  const { totals, sum_field } = draft;
  const gates = selectedGates(choices, draft);
  const numbers = fieldsOf(gates).filter(({ isNumber }) => isNumber);
  const money = numbers.find(({ name }) => name === sum_field)?.money;
  const currencies = new Set([...gates.flatMap(({ amount }) => amount?.currency ?? []), ...Object.keys(totals)]);
  const typed = (key: 'per_turn' | 'per_day' | 'sum_max' | 'expires') =>
    ({
      value: draft[key],
      onChange: ({ target }: { target: HTMLInputElement }) => change({ [key]: target.value }),
    }) as const;
  return (
    <Card
      title="How much"
      lead={
        <>
          Past a <Term of="cap" />, a person is asked. A day is any 24 hours, shared by all of its agents.
        </>
      }
    >
      <div className="columns">
        <Input name="per_day" label="Requests a day" inputMode="numeric" {...typed('per_day')} />
        {[...currencies].toSorted().map((currency) => (
          <Input
            key={currency}
            name={`daily_totals.${currency}`}
            label={`Total a day (${currency})`}
            inputMode="decimal"
            value={totals[currency] ?? ''}
            onChange={({ target }) => change({ totals: { ...totals, [currency]: target.value } })}
          />
        ))}
        <PerTurn {...typed('per_turn')} />
        <Input name="expires_at" label="Ends on (UTC)" type="date" hint="If empty, in 90 days." {...typed('expires')} />
        {(numbers.length > 0 || sum_field) && (
          <Select
            name="sum_per_day.field"
            label="Also limit the sum of"
            value={sum_field}
            options={optionsWith(
              sum_field,
              [['', 'No field'], ...numbers.map(({ name, label }) => [name, label] as const)],
              'A field that these requests lack',
            )}
            onChange={({ target }) => change({ sum_field: target.value })}
          />
        )}
        {sum_field && (
          <Input
            name="sum_per_day.max"
            label={money ? `Sum a day (${money.currency})` : 'Sum a day'}
            inputMode="decimal"
            {...typed('sum_max')}
          />
        )}
      </div>
    </Card>
  );
}
