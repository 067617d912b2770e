/** The layout of the sign-in and invitation pages. */
import type { ReactNode } from 'react';
import mark from '../components/mark.svg';

export function SignInFrame({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <main className="sign-in-frame">
      <title>{`${title} · Countersign`}</title>
      <p className="brand">
        <img src={mark} alt="" width={32} height={32} />
        Countersign
      </p>
      <div className="card">
        <h1>{title}</h1>
        {children}
      </div>
    </main>
  );
}
