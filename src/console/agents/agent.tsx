/** An agent's page: its gates, hosts, grants and keys. */
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { at, withQuery } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Badge } from '../components/badge.js';
import { Loaded } from '../components/loaded.js';
import { Card, Empty, Page } from '../components/page.js';
import { Table } from '../components/table.js';
import { Facts } from '../components/values.js';
import { KeptGrants } from './kept-grants.js';
import { Keys } from './keys.js';
import { PolicySentence } from './policy-sentence.js';
import { SkillLinks } from './skills.js';
import { type Agent, SOURCES } from './words.js';

type Gate = Agent['gates'][number];

const WHY_A_PERSON: Partial<Record<NonNullable<Gate['reason']>, string>> = {
  never_automatic: 'Its skill says that it is never automatic.',
  excluded: 'An exclusion keeps policies off it.',
  policy_tie: 'Two equally specific policies cancel out.',
  policy_withdrawn: 'Its policy has expired or lapsed.',
  over_max_risk: "It is above the ceiling or its policy's risk.",
};

export function AgentPage(): ReactNode {
  const id = useParams().id ?? '';
  const loading = useGet<Agent>(at`/v1/agents/${id}`);
  const mayEdit = useMe().can('skills:write') && loading.data?.source === 'workspace';
  const actions = loading.data && (
    <>
      <Link className="button" to={withQuery('/record', { agent_id: id })}>
        Its record
      </Link>
      <Link className="button" to={withQuery('/explain', { agent_id: id })}>
        Explain a request
      </Link>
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
            <Card
              title="Gates"
              lead="Each of these needs a yes. So does a write that a closed skill does not list, or that only a wildcard allows."
            >
              <Gates agent={agent} />
            </Card>
            <Card title="Reach">
              <Facts
                of={{
                  Skills: <SkillLinks ids={agent.skills} />,
                  'Other hosts': agent.hosts.join(', ') || 'None',
                  ...(agent.tunnel_hosts.length > 0 && { 'Not decrypted': agent.tunnel_hosts.join(', ') }),
                  'A new host': agent.approve_new_hosts ? "Needs a person's yes" : 'Passes, if it is listed',
                  Credentials: agent.credentials.join(', ') || 'None',
                  'Waits for a person': agent.wait_for_approval > 0 ? `Up to ${agent.wait_for_approval} seconds` : 'No',
                  'Declared in': SOURCES[agent.source],
                }}
              />
            </Card>
            <KeptGrants grants={agent.kept_grants} />
            <Keys agentId={agent.id} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Gates({ agent: { id, gates } }: { agent: Agent }): ReactNode {
  if (gates.length === 0) {
    return <Empty title="None of its skills has a gate">Give it a skill that has an approval block.</Empty>;
  }
  return (
    <Table
      label="Gates"
      rows={gates}
      keyOf={({ gate_key }) => gate_key}
      columns={{
        Act: ({ requires }) => <strong>{requires}</strong>,
        Operation: ({ operation }) => <code className="value">{operation}</code>,
        'Who says yes': (gate) => <PolicyCoverage agentId={id} gate={gate} />,
      }}
    />
  );
}

function PolicyCoverage({ agentId, gate }: { agentId: string; gate: Gate }): ReactNode {
  const { policy_ids, trial_policy_ids, reason, requires } = gate;
  const mayDelegate = useMe().canDelegate && trial_policy_ids.length === 0 && (reason ?? 'no_policy') === 'no_policy';
  return (
    <div className="stack tight">
      {policy_ids.map((id) => (
        <p key={id}>
          <Badge tone="good">A policy</Badge> <PolicySentence id={id} />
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
          <Badge tone="info">In trial</Badge> <PolicySentence id={id} />
        </p>
      ))}
    </div>
  );
}
