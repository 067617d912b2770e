/** An agent's page: its activity, gates, hosts, grants and keys. */
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { at, withQuery } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Badge } from '../components/badge.js';
import { Loaded } from '../components/loaded.js';
import { Card, Empty, Page } from '../components/page.js';
import { Table } from '../components/table.js';
import { Term } from '../components/term.js';
import { Facts } from '../components/values.js';
import { capitalised, inWords } from '../components/wording.js';
import { Activity } from './activity/activity.js';
import { KeptGrants } from './kept-grants.js';
import { Keys } from './keys.js';
import { OtherTraffic } from './other-traffic.js';
import { PolicySentence } from './policy-sentence.js';
import { SkillLinks } from './skills.js';
import { Resume, Stop } from './suspension.js';
import { type Agent, otherHostsOf, SOURCES } from './words.js';

type Gate = Agent['gates'][number];

const WHY_A_PERSON: Partial<Record<NonNullable<Gate['reason']>, ReactNode>> = {
  never_automatic: 'Its skill says that it is never automatic.',
  excluded: (
    <>
      An <Term of="exclusion" /> keeps policies off it.
    </>
  ),
  policy_tie: 'Two equally specific policies cancel out.',
  policy_withdrawn: (
    <>
      Its policy has expired or <Term of="lapsed" />.
    </>
  ),
  over_max_risk: (
    <>
      Its risk is above the <Term of="ceiling" />, or above what its policy allows.
    </>
  ),
};

export function AgentPage(): ReactNode {
  const id = useParams().id ?? '';
  const loading = useGet<Agent>(at`/v1/agents/${id}`);
  const { can } = useMe();
  const mayEdit = can('skills:write') && loading.data?.source === 'workspace';
  const actions = loading.data && (
    <>
      <Stop agentId={id} />
      <Resume agentId={id} />
      {can('read') && (
        <>
          <Link className="button" to={withQuery('/record', { agent_id: id })}>
            Its record
          </Link>
          <Link className="button" to={withQuery('/explain', { agent_id: id })}>
            Explain a request
          </Link>
        </>
      )}
      {mayEdit && (
        <Link className="button" to="edit">
          Edit
        </Link>
      )}
    </>
  );
  return (
    <Page title={loading.data?.id ?? 'Agent'} back={['/agents', 'Agents']} actions={actions}>
      <Loaded from={loading}>
        {(agent) => (
          <>
            {can('read') && <Activity agent={agent} />}
            <Card
              title="What needs approval"
              lead={
                <>
                  Its <Term of="skill">skills</Term> put a <Term of="gate" /> on each of these.
                </>
              }
            >
              <Gates agent={agent} />
            </Card>
            <OtherTraffic rows={agent.other_traffic} />
            <Card title="Settings">
              <Facts
                of={{
                  Skills: <SkillLinks ids={agent.skills} />,
                  'Other hosts': otherHostsOf(agent),
                  Credentials: agent.credentials.join(', ') || 'None',
                  'Waits for a person': agent.wait_for_approval > 0 ? `Up to ${agent.wait_for_approval} seconds` : 'No',
                  'Declared in': SOURCES[agent.source],
                }}
              />
            </Card>
            <KeptGrants grants={agent.kept_grants} />
            {can('read') && <Keys agentId={agent.id} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Gates({ agent: { id, gates } }: { agent: Agent }): ReactNode {
  if (gates.length === 0) {
    return (
      <Empty title="None of its skills has a gate">Give it a skill that says which operations need approval.</Empty>
    );
  }
  return (
    <Table
      label="Gates"
      rows={gates}
      keyOf={({ gate_key }) => gate_key}
      columns={{
        Request: ({ requires }) => <strong>{capitalised(inWords(requires))}</strong>,
        Operation: ({ operation }) => <code className="value">{operation}</code>,
        'Who approves': (gate) => <PolicyCoverage agentId={id} gate={gate} />,
      }}
    />
  );
}

function PolicyCoverage({ agentId, gate }: { agentId: string; gate: Gate }): ReactNode {
  const { policy_ids, trial_policy_ids, reason, requires } = gate;
  const { can, canDelegate } = useMe();
  const mayDelegate = canDelegate && trial_policy_ids.length === 0 && (reason ?? 'no_policy') === 'no_policy';
  return (
    <div className="stack tight">
      {policy_ids.map((id) => (
        <p key={id}>
          <Badge tone="good">A policy</Badge> {can('read') && <PolicySentence id={id} />}
        </p>
      ))}
      {policy_ids.length === 0 && (
        <p>
          <Badge>A person</Badge> {reason && WHY_A_PERSON[reason]}{' '}
          {mayDelegate && <Link to={withQuery('/policies/new', { requires, agent_id: agentId })}>Write a policy</Link>}
        </p>
      )}
      {trial_policy_ids.map((id) => (
        <p key={id}>
          In <Term of="trial" />: {can('read') ? <PolicySentence id={id} /> : 'a policy'}
        </p>
      ))}
    </div>
  );
}
