import { SYSTEM_ACTOR, WritegateError, type Engine } from 'writegate';
import type { PaymentEvent, SandboxProvider } from './sandbox-provider.js';

/** Turns the provider's signed events into transitions. The event's id makes a resent one a replay. */
export async function handleWebhook(
  engine: Engine,
  provider: SandboxProvider,
  request: Request,
): Promise<Response> {
  const body = await request.text();
  if (!provider.isSigned(body, request.headers.get('sandbox-signature') ?? ''))
    return Response.json({ error: 'The signature is wrong.' }, { status: 401 });
  const { id, type, orderId, checkoutKey, paymentId } = JSON.parse(body) as PaymentEvent;
  const options = { actor: SYSTEM_ACTOR, requestId: id, input: { checkoutKey, payment_id: paymentId } };

  // A payment is in time or too late, whichever the order's state accepts, or accepted when it was first sent.
  for (const transition of type === 'payment.succeeded'
    ? ['paymentSucceeded', 'paidTooLate']
    : ['paymentDeclined']) {
    try {
      const { replayed } = await engine.lifecycles.fire('orders', orderId, transition, options);
      return Response.json({ replayed });
    } catch (error) {
      if (
        !(error instanceof WritegateError) ||
        !['INVALID_STATE', 'REQUEST_REUSED', 'GUARD_REJECTED'].includes(error.code)
      )
        throw error;
    }
  }
  // A decline that no longer matters can be dropped. A payment cannot, so the provider is asked to send it again.
  return Response.json({ ignored: true }, { status: type === 'payment.declined' ? 200 : 409 });
}
