"""The pages for someone who is not signed in: signing in and out, and accepting an invitation."""

from html import escape
from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from pydantic import BaseModel

from medreview import invitations
from medreview.accounts import SHORTEST_PASSWORD, Accounts
from medreview.audits import blinding
from medreview.errors import MedreviewError
from medreview.records import Invitation
from medreview.ui.cookies import NAME, Cookies
from medreview.ui.look import STYLE
from medreview.ui.views.base import for_browser, render


class Acceptance(BaseModel):
    """The invitation's form. The page first posts the secret alone, to learn whom it is for."""

    secret: str = ""
    accepting: bool = False
    password: str = ""
    repeated: str = ""
    profession: str = ""
    specialty: str = ""
    years_in_practice: str = ""


def add_sign_in(routes: APIRouter, cookies: Cookies) -> None:
    accounts = cookies.workspace.accounts

    @routes.get("/sign-in")
    def sign_in_page() -> Response:
        return _sign_in_page() if accounts.required else _home()

    @routes.post("/sign-in")
    def sign_in(
        request: Request,
        name: Annotated[str, Form()] = "",
        password: Annotated[str, Form()] = "",
        to: str = "",
    ) -> Response:
        try:
            return _let_in(cookies, request, accounts.sign_in(name, password), to)
        except MedreviewError as error:
            return _sign_in_page(str(error), name, 401)

    @routes.post("/sign-out")
    def sign_out(request: Request) -> Response:
        response = _home()
        try:
            cookies.end_session(request)
        except MedreviewError as error:
            warning = "This browser is signed out, but a copy of its cookie would work after a restart."
            response = HTMLResponse(f"<!doctype html><p>{warning} {escape(str(error))}</p>", 500)
        response.delete_cookie(NAME)
        return response


def add_invitations(routes: APIRouter, cookies: Cookies) -> None:
    accounts = cookies.workspace.accounts

    @routes.get("/invitation")
    def invitation_page() -> Response:
        return _invitation_page(None, Acceptance())

    @routes.post("/invitation")
    def answer_invitation(request: Request, form: Annotated[Acceptance, Form()]) -> Response:
        invitation = None
        try:
            invitation = invitations.look_up(accounts, form.secret)
            if not form.accepting:
                return _invitation_page(invitation, form)
            # An admin may have been invited to rate too, and that page leads on to whatever waits for them.
            landing = "page=agreement" if invitation.role == "viewer" else "page=review"
            return _let_in(cookies, request, _accept(accounts, form), landing)
        except MedreviewError as error:
            return _invitation_page(invitation, form, for_browser(error))


def _let_in(cookies: Cookies, request: Request, account: str, query: str) -> Response:
    blinding.carry_over(cookies.workspace.db, cookies.identities_without_account(request), account)
    response = _home(query)
    cookies.set(response, request, account, signed_in=True)
    return response


def _accept(accounts: Accounts, form: Acceptance) -> str:
    if form.password != form.repeated:
        raise MedreviewError("The two passwords differ. Type the same one twice.")
    about = form.model_dump(include={"profession", "specialty", "years_in_practice"})
    return invitations.accept(accounts, form.secret, form.password, about)


def _sign_in_page(error: str = "", name: str = "", status: int = 200) -> Response:
    return HTMLResponse(render("sign_in", style=STYLE, error=error, name=name), status)


def _invitation_page(invitation: Invitation | None, form: Acceptance, error: str = "") -> Response:
    page = render(
        "invitation", style=STYLE, invitation=invitation, form=form, error=error, shortest=SHORTEST_PASSWORD
    )
    return HTMLResponse(page, 400 if error else 200)


def _home(query: str = "") -> Response:
    return RedirectResponse(f"./?{query}" if query else "./", 303)
