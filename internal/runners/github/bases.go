package github

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Bases returns the base URLs of the API and of the web site, each ending in a slash. They are github.com's unless
// enterpriseURL names a server; apiURL and webURL then replace one each.
func Bases(enterpriseURL, apiURL, webURL string) (api, web string, err error) {
	api, web = "https://api.github.com/", "https://github.com/"
	if enterpriseURL != "" {
		server, err := parseBase(enterpriseURL)
		if err != nil {
			return "", "", fmt.Errorf("the GitHub Enterprise URL %w", err)
		}
		api, web = enterpriseBases(server)
	}
	api, err = baseOr(apiURL, api)
	if err != nil {
		return "", "", fmt.Errorf("GitHub's API URL %w", err)
	}
	web, err = baseOr(webURL, web)
	if err != nil {
		return "", "", fmt.Errorf("the runners' GitHub URL %w", err)
	}
	return api, web, nil
}

func enterpriseBases(server *url.URL) (api, web string) {
	// Enterprise Cloud has its API on a subdomain, and a server under a path.
	if host := strings.TrimPrefix(strings.ToLower(server.Hostname()), "api."); host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		site := strings.TrimPrefix(strings.ToLower(server.Host), "api.")
		return server.Scheme + "://api." + site + "/", server.Scheme + "://" + site + "/"
	}
	web = strings.TrimSuffix(server.String(), "api/v3/")
	if strings.HasPrefix(server.Host, "api.") || strings.Contains(server.Host, ".api.") {
		return server.String(), web
	}
	return web + "api/v3/", web
}

func baseOr(text, fallback string) (string, error) {
	if text == "" {
		return fallback, nil
	}
	base, err := parseBase(text)
	if err != nil {
		return "", err
	}
	return base.String(), nil
}

// parseBase does not quote text in its error, as it may hold a password.
func parseBase(text string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/") + "/")
	if err != nil || base.Scheme != "https" && base.Scheme != "http" || base.Host == "" ||
		base.User != nil || base.RawQuery != "" || base.Fragment != "" {
		return nil, errors.New("must look like https://HOST or https://HOST/PATH, with no user name or query")
	}
	return base, nil
}
