"""Alpaca's stand-in, with the endpoints and look-ups that a run's lasting faults take away."""

from tests.support.alpaca_server import AlpacaServer, Fault

_ENDPOINTS = {
    "/v2/account/activities": "activities",
    "/v2/account": "account",
    "/v2/positions": "positions",
    "/v2/orders": "orders",
}


class FaultyAlpacaServer(AlpacaServer):
    """Its broker is a `WrongReplies`."""

    def _process(self, request, keys):
        self.requests.clear()
        endpoint = next((e for path, e in _ENDPOINTS.items() if request.path.startswith(path)), "")
        if request.method == "GET" and self.broker.is_down(endpoint):
            return Fault(status=503, body={"message": "service unavailable"})
        if request.query.get("client_order_id") in self.broker.lost:
            return Fault(status=404, body={"message": "Not Found"})
        return super()._process(request, keys)
