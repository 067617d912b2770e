/** The pages for adding and editing an agent. */
import { type ReactNode, useState } from 'react';
import { useNavigate, useParams } from 'react-router';
import { api, at } from '../api/client.js';
import { useAction, useAll, useGet } from '../api/hooks.js';
import { Group, Input, TextArea, Tick } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice, Page } from '../components/page.js';
import { Removal } from '../components/removal.js';
import { Term } from '../components/term.js';
import type { Agent, Skill } from './words.js';

export function NewAgent(): ReactNode {
  return (
    <Page title="Add an agent" back={['/agents', 'Agents']} narrow>
      <AgentForm />
    </Page>
  );
}

export function EditAgent(): ReactNode {
  const id = useParams().id ?? '';
  const path = at`/v1/agents/${id}`;
  return (
    <Page title="Edit an agent" back={[at`/agents/${id}`, 'The agent']} narrow>
      <Loaded from={useGet<Agent>(path, { fresh: true })}>
        {(agent) =>
          agent.source !== 'workspace' ? (
            <Notice>This agent is in the configuration files, and is changed there.</Notice>
          ) : (
            <>
              <AgentForm agent={agent} />
              <Removal
                name={agent.id}
                path={path}
                next="/agents"
                effect="Its keys stop working, its open approvals end, and its policies stop. Its record stays."
              />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function AgentForm({ agent: latest }: { agent?: Agent }): ReactNode {
  // The page refetches in the background. Keep the version that filled the form, so that a stale save is refused.
  const [agent] = useState(latest);
  const navigate = useNavigate();
  const skills = useAll<Pick<Skill, 'id' | 'description'>>('/v1/skills');
  const save = useAction(
    (form: FormData) => {
      const settings = {
        skills: form.getAll('skills'),
        hosts: textIn(form, 'hosts').match(/[^\s,]+/g) ?? [],
        approve_new_hosts: form.has('approve_new_hosts'),
        wait_for_approval: textIn(form, 'wait_for_approval').trim() || 0,
      };
      return agent
        ? api.put<Agent>(at`/v1/agents/${agent.id}`, { ...settings, version: agent.version })
        : api.post<Agent>('/v1/agents', { id: textIn(form, 'id').trim(), ...settings });
    },
    ({ id }) => navigate(`/agents/${id}`),
  );

  // Wait for the skills to load. Saving without their checkboxes would remove all of the agent's skills and gates.
  return (
    <Card title={agent?.id ?? 'The new agent'}>
      <Loaded from={skills}>
        {(all) => (
          <Form action={save} onSubmit={save.mutate}>
            {!agent && <Input name="id" label="Name" hint="Such as billing. It cannot be changed." />}
            <Group
              name="skills"
              label="Skills"
              hint={
                <>
                  It may reach their hosts, and meets their <Term of="gate">gates</Term>.
                </>
              }
            >
              {all.map(({ id, description }) => (
                <Tick
                  key={id}
                  name="skills"
                  value={id}
                  label={id}
                  hint={description}
                  defaultChecked={agent?.skills.includes(id)}
                />
              ))}
            </Group>
            <TextArea
              name="hosts"
              label="Other hosts"
              hint="One to a line, such as docs.example.com or *.example.com."
              defaultValue={agent?.hosts.join('\n')}
            />
            <Tick
              name="approve_new_hosts"
              label="Ask a person before it first reaches one of these"
              defaultChecked={agent?.approve_new_hosts ?? true}
            />
            <Input
              name="wait_for_approval"
              label="Seconds that a request waits for a person"
              hint="With 0 it is refused at once, and the agent sends it again once it is approved."
              defaultValue={agent?.wait_for_approval ?? 0}
            />
            <div className="row">
              <button className="button primary">Save the agent</button>
            </div>
          </Form>
        )}
      </Loaded>
    </Card>
  );
}
