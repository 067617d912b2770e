/** A card that deletes something after the user types its name to confirm. */
import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { api, invalid } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { Input } from './fields.js';
import { Form, textIn } from './form.js';
import { Card } from './page.js';

interface RemovalProps<Answer> {
  name: string;
  path: string;
  /** The page to go to afterwards. */
  next: string | ((answer: Answer) => string);
  effect: string;
  /** What the person must type to confirm. */
  label?: string;
}

export function Removal<Answer>({ name, path, next, effect, label = 'Its name' }: RemovalProps<Answer>): ReactNode {
  const navigate = useNavigate();
  const remove = useAction(
    (form: FormData) => {
      if (textIn(form, 'name').trim() !== name) throw invalid('name', `type ${name} to go ahead`);
      return api.delete<Answer>(path);
    },
    (answer) => navigate(typeof next === 'string' ? next : next(answer)),
  );
  return (
    <Card title="Remove" lead={effect}>
      <Form action={remove} onSubmit={remove.mutate}>
        <Input name="name" label={`${label}, to confirm`} autoComplete="off" />
        <div className="row">
          <button className="button danger">Remove {name}</button>
        </div>
      </Form>
    </Card>
  );
}
