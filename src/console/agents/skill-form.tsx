/** The pages for adding and editing a skill's files. */
import { type ReactNode, useState } from 'react';
import { useNavigate, useParams } from 'react-router';
import { api, at, invalid } from '../api/client.js';
import { useAction, useGet } from '../api/hooks.js';
import { Input, TextArea } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice, Page } from '../components/page.js';
import { Removal } from '../components/removal.js';
import { replacing } from './replacing.js';
import type { Skill } from './words.js';

const MAIN_FILE = 'SKILL.md';
const NEW_SKILL = `---
name: mail
description: Sends e-mail.
hosts: [api.example.com]
---
`;
const NEW_OPERATION = `---
approval:
  requires: send
  matches: POST /messages
  binds: [to]
  free: [subject, text]
---

Say here what the operation does. Approvers read it.
`;

export function NewSkill(): ReactNode {
  return (
    <Page title="Add a skill" back={['/skills', 'Skills']} narrow>
      <SkillForm files={{ [MAIN_FILE]: NEW_SKILL, 'send.md': NEW_OPERATION }} />
    </Page>
  );
}

export function EditSkill(): ReactNode {
  const id = useParams().id ?? '';
  const path = at`/v1/skills/${id}`;
  return (
    <Page title="Edit a skill" back={[at`/skills/${id}`, 'The skill']} narrow>
      <Loaded from={useGet<Skill>(path, { fresh: true })}>
        {({ files, version }) =>
          files ? (
            <>
              <SkillForm id={id} files={files} version={version} />
              <Removal
                name={id}
                path={path}
                next="/skills"
                effect="No agent can be given it afterwards. Take it from every agent first."
              />
            </>
          ) : (
            <Notice>This skill is in the configuration files, and is changed there.</Notice>
          )
        }
      </Loaded>
    </Page>
  );
}

/** An operation's file. Its `key` stays the same while its name is edited. */
interface Row {
  key: string;
  name: string;
}

/** The API's name for a file's text, under which it reports the mistakes in it. */
const fieldOf = (name: string): string => `files[${JSON.stringify(name.trim())}]`;

/** Rejects duplicate file names. One file would overwrite the other, and its gate would be lost. */
function filesIn(form: FormData, rows: Row[]): Record<string, string> {
  const files = new Map([[MAIN_FILE, textIn(form, fieldOf(MAIN_FILE))]]);
  for (const { key, name } of rows) {
    if (files.has(name.trim())) throw invalid(`name ${key}`, `there is already a file ${name}`);
    files.set(name.trim(), textIn(form, fieldOf(name)));
  }
  return Object.fromEntries(files);
}

function SkillForm(latest: { id?: string; files: Record<string, string>; version?: string }): ReactNode {
  // The page refetches in the background. Keep the version that filled the form, so that a stale save is refused.
  const [{ id, files, version }] = useState(latest);
  const navigate = useNavigate();
  const [rows, setRows] = useState(
    Object.keys(files).flatMap((name): Row[] => (name === MAIN_FILE ? [] : [{ key: name, name }])),
  );
  const add = (): void =>
    setRows([...rows, { key: String(performance.now()), name: `operation-${rows.length + 1}.md` }]);
  const publish = useAction(
    (form: FormData) => {
      const body = { files: filesIn(form, rows) };
      return id ? api.put<Skill>(at`/v1/skills/${id}`, { ...body, version }) : api.post<Skill>('/v1/skills', body);
    },
    (skill) => navigate(`/skills/${skill.id}`),
  );

  const editor = (name: string, text: string): ReactNode => (
    <TextArea
      name={fieldOf(name)}
      label={name === MAIN_FILE ? name : `Text of ${name}`}
      className="code"
      rows={text.split('\n').length + 1}
      spellCheck={false}
      defaultValue={text}
    />
  );
  return (
    <Form action={publish} onSubmit={publish.mutate} confirm={() => id !== undefined && replacing(id)}>
      <Card title="The skill" lead="Its name, what it is for, and its hosts.">
        {editor(MAIN_FILE, files[MAIN_FILE] ?? '')}
      </Card>
      {rows.map(({ key, name }, index) => (
        <Card
          key={key}
          title={/\.proto$/i.test(name.trim()) ? 'A .proto file' : `Operation ${index + 1}`}
          actions={
            <button type="button" className="button small" onClick={() => setRows(rows.toSpliced(index, 1))}>
              Leave out<span className="visually-hidden"> operation {index + 1}</span>
            </button>
          }
        >
          <Input
            name={`name ${key}`}
            label="File"
            value={name}
            onChange={({ target }) => setRows(rows.with(index, { key, name: target.value }))}
          />
          {editor(name, files[key] ?? NEW_OPERATION)}
        </Card>
      ))}
      <div className="row">
        <button className="button primary">Publish the skill</button>
        <button type="button" className="button" onClick={add}>
          Add an operation
        </button>
      </div>
    </Form>
  );
}
