/** The page that lists the agents. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useAll } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Loaded } from '../components/loaded.js';
import { Card, Empty, Page } from '../components/page.js';
import { Table } from '../components/table.js';
import { Term } from '../components/term.js';
import { SkillLinks } from './skills.js';
import { AgentState, Stop } from './suspension.js';
import { type Agent, otherHostsOf, SOURCES, useTabs } from './words.js';

export function Agents(): ReactNode {
  const agents = useAll<Omit<Agent, 'gates'>>('/v1/agents');
  const add = useMe().can('skills:write') && (
    <Link className="button primary" to="/agents/+new">
      Add an agent
    </Link>
  );
  return (
    <Page
      title="Agents and skills"
      tabs={useTabs()}
      actions={
        <>
          <Stop agentId={null} />
          {add}
        </>
      }
    >
      <Loaded from={agents}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty title="There is no agent yet">Add one here, or declare it in the configuration file.</Empty>
          ) : (
            <Card
              title="Agents"
              lead={
                <>
                  An agent reaches the hosts of its <Term of="skill">skills</Term> and those listed here, and no other.
                </>
              }
            >
              <Table
                label="Agents"
                rows={rows}
                keyOf={({ id }) => id}
                columns={{
                  Agent: ({ id }) => <Link to={`/agents/${id}`}>{id}</Link>,
                  State: ({ id }) => <AgentState agentId={id} />,
                  Skills: ({ skills }) => <SkillLinks ids={skills} />,
                  'Other hosts': otherHostsOf,
                  'Declared in': ({ source }) => SOURCES[source],
                }}
              />
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
