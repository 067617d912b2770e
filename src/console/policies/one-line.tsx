/** The short form for a policy that approves small amounts, up to a daily total. */
import { type ReactNode, useState } from 'react';
import { Link, useNavigate, useSearchParams } from 'react-router';
import { api } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { Input, Select } from '../components/fields.js';
import { Form } from '../components/form.js';
import { Card, Empty } from '../components/page.js';
import { readAll } from '../components/reading.js';
import { SteadyButton } from '../components/steady-button.js';
import { Term } from '../components/term.js';
import { toMinor, toWhole } from '../components/whole-units.js';
import { countsOf } from './draft.js';
import { PerTurn } from './editor-sections.js';
import { usePreview } from './preview.js';
import { beforeSaving, type Mode, ModeChoice, ReadBack, saveOnLabel } from './read-back.js';
import { Replay } from './replay.js';
import { agentOptions, type Choices, POLICIES, type Policy } from './words.js';

interface Kind {
  name: string;
  requires: string;
  currency: string;
}

const PER_DAY = '20';

const keyOf = ({ requires, currency }: Kind): string => `${requires} ${currency}`;

export function OneLine({ choices }: { choices: Choices }): ReactNode {
  const all = choices.gates.flatMap(({ name, requires, amount, automatable, risk }) =>
    amount && automatable && risk !== 'low' ? { name, requires, currency: amount.currency } : [],
  );
  const kinds = [...new Map(all.map((kind) => [keyOf(kind), kind])).values()];
  return (
    <Card title="Let small amounts through" lead="Requests under an amount go out by themselves, up to a total a day.">
      {kinds.length > 0 ? (
        <LineForm choices={choices} kinds={kinds} />
      ) : (
        <Empty title="No request has an amount to set a limit on">
          <Link to="/skills">Say which value is the amount</Link> in one of your <Term of="skill">skills</Term>, or{' '}
          <Link to="/policies/new">write a policy in full</Link>.
        </Empty>
      )}
    </Card>
  );
}

function LineForm({ choices, kinds }: { choices: Choices; kinds: Kind[] }): ReactNode {
  const [search] = useSearchParams();
  const navigate = useNavigate();
  const unitsOf = ({ currency }: Kind): number => choices.minor_units[currency]!;
  const [line, setLine] = useState(() => {
    const offered = kinds.find(
      ({ requires, currency }) => requires === search.get('line') && currency === (search.get('currency') ?? currency),
    );
    const low = search.get('low') ?? '';
    return {
      kind: offered ?? kinds[0]!,
      agent_id: search.get('agent_id') ?? '',
      low: offered && /^\d{1,15}$/.test(low) ? toWhole(Number(low), unitsOf(offered)) : '',
      daily_total: '',
      per_turn: '',
      per_day: PER_DAY,
      mode: 'trial' as Mode,
    };
  });
  const change = (changes: Partial<typeof line>): void => setLine({ ...line, ...changes });
  const { kind, agent_id, mode } = line;
  const requestBody = (): unknown => {
    const { counts, ...amounts } = readAll({
      low: () => toMinor('low', line.low, unitsOf(kind), kind.currency),
      daily_total: () => toMinor('daily_total', line.daily_total, unitsOf(kind), kind.currency),
      counts: () => countsOf(line),
    });
    return {
      requires: kind.requires,
      currency: kind.currency,
      agent_id: agent_id || null,
      ...amounts,
      ...counts,
      mode,
    };
  };
  const preview = usePreview(`${POLICIES}/one-line/preview`, requestBody);
  const { evidence, error, isOutdated } = preview;
  const save = useAction(
    () => api.post<Policy>(`${POLICIES}/one-line`, requestBody()),
    ({ id }) => navigate(`/policies/${id}`),
  );

  const labels = {
    low: `Each one under (${kind.currency})`,
    daily_total: `Up to, in a day (${kind.currency})`,
    per_turn: 'Requests in one run',
    per_day: 'Requests a day',
  };
  const numberInput = (name: keyof typeof labels, inputMode: 'decimal' | 'numeric'): ReactNode => (
    <Input
      {...{ name, inputMode }}
      label={labels[name]}
      autoComplete="off"
      value={line[name]}
      onChange={({ target }) => change({ [name]: target.value })}
    />
  );
  const isFilled = line.low !== '' && line.daily_total !== '';
  // A count that has been typed stays in sight, because an error may point to it.
  const hasCounts = isFilled || line.per_day !== PER_DAY || line.per_turn !== '';
  const problems = error?.fields.map(
    ({ field, message }) => `${(labels as Record<string, string>)[field] ?? ''} ${message}`,
  );
  return (
    <Form action={save} confirm={() => beforeSaving(mode, preview)} onSubmit={() => save.mutate()}>
      <div className="columns">
        <Select
          name="requires"
          label="Let through"
          value={keyOf(kind)}
          options={kinds.map((each) => [keyOf(each), `${each.name} in ${each.currency}`])}
          onChange={({ target }) => change({ kind: kinds.find((each) => keyOf(each) === target.value)! })}
        />
        <Select
          name="agent_id"
          label="By"
          value={agent_id}
          options={agentOptions(choices, agent_id)}
          onChange={({ target }) => change({ agent_id: target.value })}
        />
        {numberInput('low', 'decimal')}
        {numberInput('daily_total', 'decimal')}
        {hasCounts && numberInput('per_day', 'numeric')}
        {hasCounts && <PerTurn value={line.per_turn} onChange={({ target }) => change({ per_turn: target.value })} />}
      </div>
      {evidence ? (
        <div className="panes policy-preview" aria-busy={isOutdated}>
          <div className="stack">
            <ReadBack of={evidence} />
          </div>
          <div className="stack">
            <Replay evidence={evidence} rows={0} />
          </div>
        </div>
      ) : (
        <p className="muted" role="status">
          {isFilled && error
            ? `This cannot be tried yet: ${problems?.join('. ') || error.message}`
            : 'Give both amounts to see what it would have done with past requests.'}
        </p>
      )}
      {evidence && <ModeChoice mode={mode} onChange={(chosen) => change({ mode: chosen })} />}
      <div>
        <SteadyButton type="submit" className="button primary" disabled={isOutdated}>
          {mode === 'on' ? saveOnLabel(evidence) : 'Start the trial'}
        </SteadyButton>
      </div>
    </Form>
  );
}
