/** The page for accepting an invitation. */
import type { ReactNode } from 'react';
import { useSearchParams } from 'react-router';
import { api, withQuery } from '../api/client.js';
import { useAction, useGet } from '../api/hooks.js';
import { Input } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { SignInFrame } from './frame.js';

export function Invitation(): ReactNode {
  const token = useSearchParams()[0].get('token') ?? '';
  const invitation = useGet<{ workspace: string; email: string; is_new: boolean }>(withQuery('/invitation', { token }));
  const accept = useAction(
    (form: FormData) => api.post('/v1/invitations/accept', { token, password: textIn(form, 'password') }),
    () => location.replace(withQuery('/', { workspace: invitation.data?.workspace })),
  );
  return (
    <SignInFrame title="Accept your invitation">
      <Loaded from={accept.isPending || accept.isSuccess ? { ...invitation, error: null } : invitation}>
        {({ workspace, email, is_new }) => (
          <Form action={accept} onSubmit={accept.mutate}>
            <p className="muted">You are invited to the workspace {workspace}.</p>
            <Input name="email" label="E-mail address" value={email} readOnly autoComplete="username" />
            <Input
              name="password"
              type="password"
              label={is_new ? 'Choose a password' : 'Your password'}
              hint={is_new ? 'At least 8 characters.' : 'The one that you already have here.'}
              autoComplete={is_new ? 'new-password' : 'current-password'}
            />
            <button className="button primary">Join {workspace}</button>
          </Form>
        )}
      </Loaded>
      {invitation.error?.status === 404 && !accept.isPending && !accept.isSuccess && (
        <p className="muted">
          Ask whoever invited you for a new link or, if you have joined already, <a href="/sign-in">sign in</a>.
        </p>
      )}
    </SignInFrame>
  );
}
