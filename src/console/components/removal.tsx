/** A card that deletes something. */
import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { api } from '../api/client.js';
import { Confirm } from './confirm.js';
import { Card } from './page.js';

interface RemovalProps<Answer> {
  name: string;
  path: string;
  /** The page to go to afterwards. */
  next: string | ((answer: Answer) => string);
  effect: string;
}

export function Removal<Answer>({ name, path, next, effect }: RemovalProps<Answer>): ReactNode {
  const navigate = useNavigate();
  return (
    <Card title="Remove" lead={effect}>
      <div className="row">
        <Confirm
          label={`Remove ${name}`}
          title={`Remove ${name}?`}
          verb="Remove for good"
          write={() => api.delete<Answer>(path)}
          onDone={(answer) => navigate(typeof next === 'string' ? next : next(answer))}
        >
          <p>{effect} This cannot be undone.</p>
        </Confirm>
      </div>
    </Card>
  );
}
