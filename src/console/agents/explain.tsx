/** The page that shows what would happen to a request, without sending it. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { explanationView } from '../../control/explain/explain.js';
import { api, invalid } from '../api/client.js';
import { useAction, useAll } from '../api/hooks.js';
import type { View } from '../api/wire.js';
import { Badge, RiskBadge } from '../components/badge.js';
import { Input, Select, TextArea } from '../components/fields.js';
import { useFilters } from '../components/filters.js';
import { Findings } from '../components/findings.js';
import { Form, textIn } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Empty, Notice, Page } from '../components/page.js';
import { Untrusted } from '../components/untrusted.js';
import { Facts, Values } from '../components/values.js';
import { actOf, capitalised } from '../components/wording.js';
import { PolicySentence } from './policy-sentence.js';
import { useTabs } from './words.js';

type Explanation = View<typeof explanationView>;

const METHODS = ['POST', 'GET', 'PUT', 'PATCH', 'DELETE'];
const DECISIONS = {
  ungated: ['neutral', 'It would be sent with no approval'],
  policy: ['good', 'A policy would approve it'],
  person: ['good', 'A person has approved it'],
  refused: ['bad', 'It would be refused'],
} as const;
const STANDINGS = {
  chosen: 'Checked against',
  in_trial: 'In trial',
  excludes: 'Excludes',
  does_not_cover: 'Does not cover it',
  set_aside: 'Covers it, but does not decide',
};

function headersIn(text: string): Record<string, string> {
  const lines = text.split('\n').filter((line) => line.trim() !== '');
  const pairs = lines.map((line) => {
    const [, name, value = ''] = /^\s*([^\s:]+):(.*)/.exec(line) ?? [];
    if (!name) throw invalid('headers', 'write each as Name: value');
    return [name, value.trim()];
  });
  return Object.fromEntries(pairs) as Record<string, string>;
}

export function Explain(): ReactNode {
  const [{ agent_id }] = useFilters('agent_id');
  const agents = useAll<{ id: string }>('/v1/agents');
  const ask = useAction((form: FormData) =>
    api.post<Explanation>('/v1/explain', {
      ...Object.fromEntries(form),
      url: textIn(form, 'url').trim(),
      headers: headersIn(textIn(form, 'headers')),
    }),
  );
  return (
    <Page title="Agents and skills" tabs={useTabs()}>
      <div className="panes">
        <Card
          title="Explain a request"
          lead="It is judged as the next request of the agent's last used key. Nothing is sent or recorded, and nobody is asked."
        >
          <Loaded from={agents}>
            {(all) => (
              <Form savesNothing action={ask} onSubmit={ask.mutate} onEdit={() => ask.isError || ask.reset()}>
                <div className="columns">
                  <Select
                    name="agent_id"
                    label="Agent"
                    defaultValue={agent_id}
                    options={all.map(({ id }) => [id, id])}
                  />
                  <Select name="method" label="Method" options={METHODS.map((method) => [method, method])} />
                </div>
                <Input name="url" label="URL" inputMode="url" hint="Such as https://api.example.com/charges." />
                <TextArea
                  name="headers"
                  label="Headers (optional)"
                  className="code"
                  hint="One to a line. Leave secrets out."
                />
                <TextArea name="body" label="Body (optional)" className="code" rows={5} spellCheck={false} />
                <div className="row">
                  <button className="button primary">Explain</button>
                </div>
              </Form>
            )}
          </Loaded>
        </Card>
        <div className="stack" role="status">
          {ask.data ? (
            <Answer {...ask.data} />
          ) : (
            <Empty title="Describe a request">See whether it needs approval, and who or what would approve it.</Empty>
          )}
        </div>
      </div>
    </Page>
  );
}

function Answer({ decision, code, why, gates }: Explanation): ReactNode {
  const [tone, title] =
    code === 'approval_required' ? (['warning', 'It would wait for a person'] as const) : DECISIONS[decision];
  return (
    <>
      <Notice tone={tone} title={title}>
        Why: <Untrusted text={why} />
      </Notice>
      {gates.map((gate, index) => (
        <Gate key={index} {...gate} number={index + 1} />
      ))}
    </>
  );
}

function Gate(gate: Explanation['gates'][number] & { number: number }): ReactNode {
  const { number, operation, risk, money, why, bound, undeclared, findings, policies, approval_id } = gate;
  return (
    <Card title={`${number}. ${capitalised(actOf(gate))}`} lead={operation} actions={<RiskBadge risk={risk} />}>
      <Values bound={bound} undeclared={undeclared} />
      {findings.length > 0 && <Findings findings={findings} />}
      <Facts
        of={{
          Amount: money?.display,
          'What decides': <Untrusted text={why} />,
          Answer: approval_id && <Link to={`/approvals/${approval_id}`}>The approval</Link>,
        }}
      />
      {policies.map(({ id, standing }) => (
        <p key={id}>
          <Badge>{STANDINGS[standing]}</Badge> <PolicySentence id={id} />
        </p>
      ))}
    </Card>
  );
}
